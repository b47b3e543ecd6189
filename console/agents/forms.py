from decimal import Decimal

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


class PriceForm(forms.Form):
    def __init__(self, data: QueryDict | None, prices: dict[Level, int]) -> None:
        super().__init__(data)
        for level, microdollars in prices.items():
            self.fields[level.value] = forms.DecimalField(
                label=level.value,
                min_value=Decimal(0),
                max_value=Decimal(1000),
                decimal_places=MICRODOLLAR_DIGITS,
                initial=f"{Decimal(microdollars).scaleb(-MICRODOLLAR_DIGITS).normalize():f}",
            )

    def prices(self) -> dict[Level, int]:
        return {level: int(self.cleaned_data[level].scaleb(MICRODOLLAR_DIGITS)) for level in Level}
