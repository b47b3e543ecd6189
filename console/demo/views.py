from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from console.accounts.models import User


@login_not_required
@require_POST
def enter(request: HttpRequest) -> HttpResponse:
    """Everything here is made up, so anyone may come in."""
    visitor, _ = User.objects.get_or_create(username="demo")
    login(request, visitor)
    return redirect("dashboard")
