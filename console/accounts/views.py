from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_post_parameters

from console.accounts import services
from console.accounts.forms import JoinForm
from console.accounts.models import Invitation


@login_not_required
@sensitive_post_parameters()
def join(request: HttpRequest) -> HttpResponse:
    if not Invitation.objects.exists():
        return render(request, "accounts/link_used.html", status=410)
    form = JoinForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        entered = form.cleaned_data
        try:
            user = services.accept_invitation(
                entered["token"], username=entered["username"], password=entered["password1"]
            )
        except services.InvalidInvitation:
            form.add_error(
                "token", _("This link is wrong or has expired. Restart the console, and it prints a new one.")
            )
        else:
            login(request, user)
            return redirect("dashboard")
    return render(request, "accounts/join.html", {"form": form})
