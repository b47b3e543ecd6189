"""The wizard rotates a broker's key as it does any agent's, and waits for no agent behind it."""

from console.agents.models import Process, Refusal
from tests.console import test_rotation as rotation
from tests.console.reports import text_of
from tests.custody.keeper import fingerprint
from tests.guard.cast import ALICE, ALICES_CHAT, WORKSPACE

keeper, new, old, wizard = rotation.keeper, rotation.new, rotation.old, rotation.wizard


def test_a_routine_rotation_needs_no_restart_and_fails_no_call(
    prepare, wizard, keeper, honcho, operator, old, new
):
    live = prepare(WORKSPACE, honcho.url, "unused")
    assert "agent-broker" in text_of(operator.get("/keys/rotations/"))
    assert not keeper.key_file("agent-sales").exists()
    live.broker.environment["PEERWALL_KEY_FILE"] = str(keeper.key_file("agent-broker"))
    alice = live.start().guard().turn(ALICE, ALICES_CHAT)
    alice.peer.get_card()

    wizard.start("routine", old)
    wizard.take("paste", key=new)
    assert "broker Pending" in wizard.take("deliver")
    on_new = Process.objects.filter(key_fingerprint=fingerprint(new), key_state="accepted")
    live.until(on_new.exists, "the broker's own probe of the new key")
    assert "I have revoked it" in wizard.take("watch")
    honcho.revoke_key(old)
    assert "The old key is proven dead, and every agent runs on the new one" in wizard.take("revoke")

    alice.peer.get_card()
    assert honcho.requests[-1].key == new
    assert not Refusal.objects.exists()
