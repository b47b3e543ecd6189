"""The keeper gets its first key, and rotates it once, before the agents start."""

from honcho import Honcho

from console.agents.broker_tokens import needing_a_key
from console.core.supervisor import Program
from console.demo.cast import WORKSPACE
from console.demo.stage import Stage
from console.rotation import local_keeper, services
from guard.custody.config import read_config
from guard.custody.keeper import Keeper
from guard.custody.protocol import Advance, Look, Order, Rotation, Start, Step
from guard.custody.server import sole_keeper

WHO = "demo (terminal)"


def set_up(stage: Stage) -> list[Program]:
    # A new key has to prove that it sees the workspace's data, so there must be some.
    Honcho(api_key=stage.honcho.admin_key, base_url=stage.honcho.url, workspace_id=WORKSPACE).peer(
        "demo"
    ).refresh()
    with sole_keeper(read_config(local_keeper.config_file())) as keeper:
        first = _rotate(stage, keeper, Order.FIRST, None)
        _rotate(stage, keeper, Order.ROUTINE, first.new.fingerprint if first.new else None)
        services.take_in(keeper.answer(Look(agents=[agent.name for agent in needing_a_key()])))
    return []


def _rotate(stage: Stage, keeper: Keeper, order: Order, fingerprint: str | None) -> Rotation:
    start = Start(who=WHO, order=order, workspaces=[WORKSPACE], fingerprint=fingerprint)
    rotation = keeper.answer(start).rotations[-1]
    while step := rotation.next_step:
        if step is Step.REVOKE and rotation.old:
            stage.dashboard.revoke(rotation.old.last_four)
        key = stage.dashboard.create() if step is Step.PASTE else ""
        request = Advance(rotation=rotation.id, who=WHO, step=step, key=key, label="hermes-shared")
        rotation = keeper.answer(request).rotations[-1]
    return rotation
