"""Agents with four weeks behind them: two protected, one without its patch, and one gone silent."""

from datetime import timedelta

from django.utils import timezone

from console.agents import enrolment
from console.agents.ingest.storing import store
from console.agents.models import Agent
from console.core.supervisor import Program
from console.demo import history
from console.demo.cast import AGENTS, WORKSPACE, DemoAgent
from console.demo.stage import Stage
from guard.custody.vault import KEY_FILE, agent_folder
from guard.probes import run_probes


def set_up(stage: Stage) -> list[Program]:
    now = timezone.now()
    # This process has no patch, so these are the real results of a missing one.
    unpatched_probes = run_probes()
    programs = []
    for role in AGENTS:
        agent, token = enrolment.enrol(role.name)
        last_heard = now - timedelta(days=role.days_silent)
        store(agent, history.events(role, last_heard, unpatched_probes))
        enrolled = now - timedelta(days=history.DAYS)
        Agent.objects.filter(pk=agent.pk).update(
            enrolled_at=enrolled, token_issued_at=enrolled, last_heartbeat_at=last_heard
        )
        if not role.days_silent:
            # Otherwise the live process's spool would look like a replacement, and show as a gap.
            agent.sources.all().delete()
            programs.append(_live_agent(stage, role, token))
    return programs


def _live_agent(stage: Stage, role: DemoAgent, token: str) -> Program:
    return Program(
        name=f"the demo agent {role.name}",
        module="console.demo.agent",
        arguments=["--patch"] if role.is_patched else [],
        environment={
            "PEERWALL_AGENT": role.name,
            "PEERWALL_CONSOLE_URL": stage.console_url,
            "PEERWALL_TOKEN": token,
            "PEERWALL_STATE_DIR": str(stage.folder / "agents" / role.name),
            "HONCHO_URL": stage.honcho.url,
            "PEERWALL_KEY_FILE": str(stage.folder / "keeper/keys" / agent_folder(role.name) / KEY_FILE),
            "HONCHO_WORKSPACE_ID": WORKSPACE,
        },
    )
