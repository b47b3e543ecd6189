from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """An operator. A model of our own, since Django cannot swap one in after the first migration."""


class Invitation(models.Model):
    """A one-time link that creates an account."""

    token_digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"invitation {self.pk}"
