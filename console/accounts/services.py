from datetime import timedelta

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from console.accounts.models import Invitation, User
from console.core import tokens

INVITATION_LIFETIME = timedelta(days=1)


class InvalidInvitation(Exception):
    """The link is unknown, used or expired."""


@transaction.atomic
def first_admin_path() -> str | None:
    """A new one-time link while nobody has an account. It replaces any earlier link."""
    if User.objects.exists():
        return None
    token = tokens.generate("pwi")
    Invitation.objects.all().delete()
    Invitation.objects.create(
        token_digest=tokens.digest(token), expires_at=timezone.now() + INVITATION_LIFETIME
    )
    # Browsers never send the fragment, so no proxy or access log sees the token.
    return f"{reverse('join')}#{token}"


@transaction.atomic
def accept_invitation(token: str, *, username: str, password: str) -> User:
    valid = Invitation.objects.filter(token_digest=tokens.digest(token), expires_at__gt=timezone.now())
    used, _ = valid.delete()
    if not used:
        raise InvalidInvitation
    return User.objects.create_user(username, password=password)
