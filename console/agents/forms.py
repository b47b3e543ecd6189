import re
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from console.agents import grants
from console.agents.models import Agent
from console.keys.fields import NoKeyField
from console.keys.text import plain, visible
from guard.cells import derive_cell
from guard.identity import Chat, InvalidIdentity, parse_sender
from guard.levels import Level
from guard.report.events import MAX_AGENT_NAME

MICRODOLLAR_DIGITS = 6
_ONE_SENDER = re.compile(r"[^\s,;、]+")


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


class GrantForm(forms.Form):
    member = NoKeyField(
        label=_("Member"),
        max_length=512,
        help_text=_("A peer that this agent knows, or a Feishu open_id. The grant covers their groups too."),
        widget=forms.TextInput({"list": "members", "autocomplete": "off", "autofocus": True}),
    )
    level = forms.TypedChoiceField(
        label=_("Highest level"),
        choices=[(level.value, level.value) for level in grants.LEVELS],
        coerce=Level,
    )
    length = forms.TypedChoiceField(
        label=_("For how long"),
        choices=[(15, _("15 minutes")), (30, _("30 minutes")), (60, _("1 hour")), (120, _("2 hours"))],
        coerce=lambda minutes: timedelta(minutes=int(minutes)),
        initial=30,
    )
    reason = NoKeyField(
        label=_("Why"),
        max_length=500,
        help_text=_("It goes into the quarterly report. Leave out anything that a member said."),
    )

    def __init__(self, data: QueryDict | None, agent: Agent) -> None:
        super().__init__(data)
        self._agent = agent
        self.members = grants.known_members(agent)

    def clean_member(self) -> str:
        name = plain(visible(self.cleaned_data["member"]))
        if name in self.members:
            return name
        try:
            if _ONE_SENDER.fullmatch(name):
                return derive_cell(self._agent.name, parse_sender(name), Chat.private("any")).member
        except InvalidIdentity:
            pass
        raise forms.ValidationError(
            _("This is neither a member's peer on this agent nor an open_id, which starts with ou_.")
        )
