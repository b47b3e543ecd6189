from decimal import Decimal
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from guard.levels import Level
from guard.report.events import MAX_AGENT_NAME

MICRODOLLAR_DIGITS = 6


class EnrolForm(forms.Form):
    name = forms.CharField(
        label=_("Name"),
        max_length=MAX_AGENT_NAME,
        help_text=_(
            "For the container hermes-sales, enter sales. The name becomes part of each member's peer id, "
            "so changing it later starts their memory afresh."
        ),
        widget=forms.TextInput(attrs={"autofocus": True, "autocomplete": "off"}),
    )


class DollarField(forms.DecimalField):
    """Typed in dollars, and kept in millionths."""

    def __init__(self, most: int, **options: Any) -> None:
        super().__init__(
            min_value=Decimal(0), max_value=Decimal(most), decimal_places=MICRODOLLAR_DIGITS, **options
        )

    def prepare_value(self, value: object) -> object:
        return (
            f"{Decimal(value).scaleb(-MICRODOLLAR_DIGITS).normalize():f}" if isinstance(value, int) else value
        )

    def clean(self, value: object) -> int:
        return int(super().clean(value).scaleb(MICRODOLLAR_DIGITS))


class PriceForm(forms.Form):
    def __init__(self, data: QueryDict | None, prices: dict[Level, int]) -> None:
        super().__init__(data)
        for level, microdollars in prices.items():
            self.fields[level.value] = DollarField(1000, label=level.value, initial=microdollars)

    def prices(self) -> dict[Level, int]:
        return {level: self.cleaned_data[level] for level in Level}


class BudgetForm(forms.Form):
    agent_budget = DollarField(1_000_000, label=_("For the whole agent"))
    member_budget = DollarField(
        1_000_000, label=_("For each member"), help_text=_("A member's private chat and groups share this.")
    )
