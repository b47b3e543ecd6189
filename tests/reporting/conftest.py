import pytest

from console.agents import enrolment
from console.agents.models import Agent, Process
from guard import Guard, watch
from guard.report import events
from tests.boundary.conftest import any_site, open_site, site  # noqa: F401
from tests.console.conftest import _fresh_trail, auditor, let_pass, operator  # noqa: F401
from tests.reporting.relay import Relay


@pytest.fixture
def relay(db, monkeypatch):
    monkeypatch.setattr(events, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(watch, "TICK_SECONDS", 0.05)
    with Relay() as relay:
        yield relay


@pytest.fixture
def connect(relay, tmp_path):
    """Starts a real guard on a site, and returns once its first heartbeat is in."""
    guards = []

    def connect(place, name="admin", **settings):
        agent, token = enrolment.enrol(name)
        usual = {"workspace": place.name, "base_url": place.server.url, "api_key": place.server.key}
        usual |= {"agent": name, "state_dir": tmp_path, "console_url": relay.url, "console_token": token}
        guards.append(Guard(**usual | settings))
        relay.serve_until(Process.objects.filter(agent=agent).exists, "a heartbeat")
        return guards[-1], Agent.objects.get(pk=agent.pk)

    yield connect
    relay.server_close()
    for guard in guards:
        guard.close()
