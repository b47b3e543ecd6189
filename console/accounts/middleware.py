from collections.abc import Callable
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from console.accounts import roles


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """Every view needs a login unless it says otherwise."""

    def handle_no_permission(
        self, request: HttpRequest, view_func: Callable[..., HttpResponseBase]
    ) -> HttpResponseRedirect:
        if "HX-Request" not in request.headers:
            return super().handle_no_permission(request, view_func)
        # htmx would follow a redirect, and put the sign-in form inside the page.
        try:
            page = urlsplit(request.headers.get("HX-Current-URL", "/"))._replace(scheme="", netloc="")
        except ValueError:
            page = urlsplit("/")
        return HttpResponseClientRedirect(redirect_to_login(page.geturl()).url)  # type: ignore[return-value]


class RoleMiddleware(MiddlewareMixin):
    """An auditor changes nothing, so a new view is closed to them without doing anything."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., HttpResponseBase], *_arguments: object
    ) -> HttpResponse | None:
        return None if roles.allows(request, view) else roles.refusal(request)
