from django import forms
from django.contrib.auth.forms import BaseUserCreationForm
from django.utils.translation import gettext_lazy as _

from console.accounts.models import User


class JoinForm(BaseUserCreationForm):  # type: ignore[type-arg]
    token = forms.CharField(
        label=_("Code from the one-time link"),
        help_text=_("The part after # in the link that the console printed when it started."),
        widget=forms.TextInput(attrs={"autocomplete": "off"}),
    )
    field_order = ("token", "username")

    class Meta:
        model = User
        fields = ("username",)
        help_texts = {"username": ""}  # noqa: RUF012
