"""Opening and closing incidents. One is open for each kind and subject, however often it recurs."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from console.agents.models import Agent
from console.keys.text import holds_key
from console.reviews.models import Incident
from guard.keys import REMOVED


def still_open() -> QuerySet[Incident]:
    """Readable without the master key."""
    return Incident.objects.filter(closed_at=None).defer("detail", "note").order_by("-opened_at", "-pk")


@transaction.atomic
def open_incident(
    kind: Incident.Kind, subject: str, *, agent: Agent | None = None, peer: str = "", detail: str = ""
) -> Incident:
    """`subject` and `peer` are stored as they are. `detail` is encrypted, and so needs the master key."""
    now = timezone.now()
    first = {"agent": agent, "peer": _keyless(peer), "detail": _keyless(detail) or None}
    rows = still_open().select_for_update()
    incident, is_new = rows.get_or_create(
        kind=kind, subject=_keyless(subject), defaults=first | {"opened_at": now, "last_seen_at": now}
    )
    if not is_new:
        incident.count += 1
        incident.last_seen_at = now
        incident.save(update_fields=["count", "last_seen_at"])
    return incident


@transaction.atomic
def open_once(kind: Incident.Kind, subject: str, *, agent: Agent | None = None) -> Incident | None:
    """For a cause that cannot recur. None if it has had its incident, be that open or closed."""
    if Incident.objects.filter(kind=kind, subject=_keyless(subject)).exists():
        return None
    return open_incident(kind, subject, agent=agent)


def close(incident: Incident, *, by: str, note: str) -> bool:
    """False if it was closed already, and then the first note stands."""
    rows = still_open().filter(pk=incident.pk)
    return bool(rows.update(closed_at=timezone.now(), closed_by=by, note=_keyless(note)))


def settle(kind: Incident.Kind, subject: str) -> None:
    """Close an incident whose cause is gone."""
    still_open().filter(kind=kind, subject=subject).update(closed_at=timezone.now())


def _keyless(text: str) -> str:
    return REMOVED.decode() if holds_key(text) else text
