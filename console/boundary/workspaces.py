"""Which workspaces are audited, and how often."""

from django.db import transaction

from console.agents.models import Process
from console.boundary.models import Workspace

USUAL_DAYS = 7


def in_use() -> set[str]:
    """A guard whose settings are broken reports `unknown`."""
    reported = Process.objects.filter(agent__retired_at=None).values_list("workspace", flat=True)
    return set(reported) - {"", "unknown"}


def reported_by_agents() -> list[str]:
    """Those that agents use, and that are not audited yet."""
    return sorted(in_use() - set(Workspace.objects.values_list("name", flat=True)))


def add(name: str, days: int) -> Workspace:
    return Workspace.objects.get_or_create(name=name, defaults={"audit_every_days": days})[0]


def schedule(workspace: Workspace, days: int) -> None:
    Workspace.objects.filter(pk=workspace.pk).update(audit_every_days=days)


def is_removable(workspace: Workspace) -> bool:
    """Only a mistyped one. Any other holds evidence."""
    return not workspace.runs.filter(counts__peers__gt=0).exists()


@transaction.atomic
def remove(workspace: Workspace) -> bool:
    if removable := is_removable(workspace):
        workspace.delete()
    return removable
