"""Incidents that the agents' reports open, and the inbox."""

from django.utils import timezone

from console.keys import inventory
from console.reviews.models import Incident
from tests.console.keys import mint_key, register
from tests.console.reports import FINGERPRINT, PEER, text_of
from tests.console_fixtures import OPERATOR


def close(operator, note="Dealt with."):
    return operator.post(Incident.objects.latest("pk").get_absolute_url(), {"note": note})


def open_kinds():
    return list(Incident.objects.filter(closed_at=None).values_list("kind", "count"))


def test_a_rejected_key_is_one_incident_for_all_agents_and_heartbeats(sales, enrol, operator):
    register()
    for agent in (sales, sales, enrol("research"), sales):
        agent.beat(key_state="stopped")
    assert open_kinds() == [("key_rejected", 2)]
    inbox = operator.get("/incidents/")
    assert "Honcho answered 401 to “hermes-shared”" in text_of(inbox)
    assert f"?key={FINGERPRINT}" in inbox.text


def test_a_closed_incident_stays_closed_until_its_cause_recurs(sales, operator):
    register()
    sales.beat(key_state="stopped")
    close(operator)
    sales.beat(key_state="stopped")
    assert open_kinds() == []
    sales.beat()
    sales.beat(key_state="stopped")
    assert open_kinds() == [("key_rejected", 1)]


def test_a_proven_revocation_explains_the_401(sales, enrol):
    register()
    sales.beat(key_state="stopped")
    inventory.mark_revoked(FINGERPRINT, "a1b2", timezone.now())
    enrol("research").beat(key_state="stopped")
    assert open_kinds() == []


def test_a_key_in_chat_keeps_the_agent_at_risk_until_the_incident_is_closed(sales, operator, let_pass):
    register()
    sighting = sales.call(keys_removed=1)
    sales.send(sighting, sales.call(keys_removed=2))
    sales.send(sighting)
    assert open_kinds() == [("key_in_chat", 2)]
    let_pass(days=8)
    sales.beat()
    assert f"At risk Rule 3: The guard found that a chat of {PEER}" in text_of(operator.get(sales.page))
    assert "1 incident is open" in text_of(operator.get("/"))
    close(operator, "It was <b>an example</b>.")
    assert "Protected" in text_of(operator.get(sales.page))
    inbox = text_of(operator.get("/incidents/"))
    assert "It was <b>an example</b>." in inbox
    assert f"Closed by {OPERATOR}" in inbox


def test_closing_needs_a_note_without_a_key_and_the_first_note_stands(sales, operator):
    sales.beat()
    key = mint_key()
    assert "required" in text_of(close(operator, ""))
    assert key not in close(operator, f"It was {key}").text
    assert open_kinds() == [("unregistered_key", 1)]
    close(operator, "First.")
    assert "closed already" in text_of(close(operator, "Second."))
    assert Incident.objects.get().note == "First."
