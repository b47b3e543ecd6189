"""Who needs a second factor, and whether a session has passed it."""

from allauth.mfa.models import Authenticator
from django.conf import settings
from django.http import HttpRequest

from console.accounts.models import User

_PASSED = "second_factor"
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")


def is_required(request: HttpRequest) -> bool:
    """A proxy that the settings do not mention may still give itself away."""
    is_proxied = any(header in request.headers for header in _PROXY_HEADERS)
    return not settings.DEMO and (settings.SECOND_FACTOR_REQUIRED or is_proxied)


def app_of(user: User) -> Authenticator | None:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).first()


def unused_codes(user: User) -> list[str]:
    codes = Authenticator.objects.filter(user=user, type=Authenticator.Type.RECOVERY_CODES).first()
    return list(codes.wrap().get_unused_codes()) if codes else []


def note_passed(request: HttpRequest, user: User) -> None:
    """It holds for this authenticator alone, and not for one that replaces it."""
    app = app_of(user)
    request.session[_PASSED] = app and app.pk


def has_passed(request: HttpRequest, app: Authenticator) -> bool:
    return bool(request.session.get(_PASSED) == app.pk)


def remove(user: User) -> None:
    """With its recovery codes. This needs no master key."""
    Authenticator.objects.filter(user=user).delete()
