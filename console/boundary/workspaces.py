"""Which workspaces are audited, and how often."""

from django.db import transaction

from console.agents.models import Process
from console.boundary.models import PeerResult, Workspace

USUAL_DAYS = 7


def reported_by_agents() -> list[str]:
    """Those that agents use, and that are not audited yet."""
    reports = Process.objects.filter(agent__retired_at=None).exclude(workspace="")
    new = reports.exclude(workspace__in=Workspace.objects.values("name"))
    return list(new.order_by("workspace").values_list("workspace", flat=True).distinct())


def add(name: str, days: int) -> Workspace:
    return Workspace.objects.get_or_create(name=name, defaults={"audit_every_days": days})[0]


def schedule(workspace: Workspace, days: int) -> None:
    Workspace.objects.filter(pk=workspace.pk).update(audit_every_days=days)


def is_removable(workspace: Workspace) -> bool:
    """Only a mistyped one. Any other holds evidence."""
    return not PeerResult.objects.filter(run__workspace=workspace).exists()


@transaction.atomic
def remove(workspace: Workspace) -> bool:
    if removable := is_removable(workspace):
        workspace.delete()
    return removable
