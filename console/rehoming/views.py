from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect


def rehome(request: HttpRequest, workspace: str) -> HttpResponse:
    return redirect("dashboard")
