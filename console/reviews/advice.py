"""What each kind of incident means, and what to do next."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext as _

from console.keys.models import Key
from console.keys.text import spelled_out
from console.keys.warnings import registration_url, rotation_url
from console.reviews.models import Incident


@dataclass(frozen=True)
class Advice:
    what: str
    next_step: str
    url: str
    link: str


def advise(incident: Incident) -> Advice:
    match Incident.Kind(incident.kind):
        case Incident.Kind.KEY_IN_CHAT:
            return Advice(
                _("%(agent)s saw something shaped like a Honcho key in a chat of %(peer)s.")
                % {"agent": incident.agent, "peer": incident.peer},
                _(
                    "It was kept from Honcho and from this console, but the chat and the model have seen it. "
                    "Find out from the member which key it was, and revoke that one."
                ),
                reverse("keys"),
                _("Choose the key to revoke"),
            )
        case Incident.Kind.KEY_REJECTED:
            key = Key.objects.filter(fingerprint=incident.subject).first()
            return Advice(
                _("Honcho answered 401 to “%(key)s”, first for %(agent)s, which stopped using memory.")
                % {"key": key or incident.subject, "agent": incident.agent},
                _("Find out on Honcho's dashboard who revoked it, and give the agents a new one."),
                rotation_url(incident.subject),
                _("Revoke and rotate"),
            )
        case Incident.Kind.UNKNOWN_LABEL:
            return Advice(
                _("A label check found a key labelled “%(label)s”.") % {"label": spelled_out(incident.detail)}
                if incident.detail
                else _("A label check found a key without a label."),
                _(
                    "Find out who made it. If nobody answers for it, delete it on Honcho's dashboard "
                    "and change that account's password. If it belongs there, approve its label."
                ),
                reverse("labels"),
                _("See the approved labels"),
            )
        case Incident.Kind.UNREGISTERED_KEY:
            return Advice(
                _("%(agent)s reported a key with fingerprint %(fingerprint)s.")
                % {"agent": incident.agent, "fingerprint": incident.subject},
                _("If you know the key, register it, which closes this incident. If not, replace it."),
                registration_url(incident.subject),
                _("Register this key"),
            )
        case _:
            return Advice(incident.get_kind_display(), "", reverse("incidents"), _("All incidents"))
