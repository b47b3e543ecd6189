"""What the latest audits say of the workspaces that agents use."""

from dataclasses import dataclass

from console.boundary.judging.findings import Verdict
from console.boundary.models import Workspace
from console.boundary.workspace_standing import BREACHED, standing_of


@dataclass(frozen=True)
class AuditedPeers:
    isolated: int
    total: int
    # A workspace whose peers are not isolated, and one whose audits have stopped proving that they are.
    breached: Workspace | None
    in_doubt: Workspace | None


def audited_peers(workspaces: set[str]) -> AuditedPeers:
    standings = [standing_of(workspace) for workspace in Workspace.objects.filter(name__in=workspaces)]
    doubtful = (each for each in standings if each.state not in (Verdict.ISOLATED, "unaudited"))
    return AuditedPeers(
        isolated=sum(each.counts[Verdict.ISOLATED] for each in standings),
        total=sum(sum(each.counts.values()) for each in standings),
        breached=next((each.workspace for each in standings if each.state in BREACHED), None),
        in_doubt=next((each.workspace for each in doubtful), None),
    )
