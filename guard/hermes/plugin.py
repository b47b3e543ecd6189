"""The plugin beside the provider. hermes's hooks fail open, so the provider refuses to work without it."""

import logging
import os
from typing import Any

from hermes_constants import get_hermes_home

from guard.hermes import loading, overhearing, single_member, transcripts, wording
from guard.hermes.home import BadFile, Home, dig, is_on
from guard.hermes.runtime import runtime_for

log = logging.getLogger("peerwall")


def register(ctx: Any) -> None:
    ctx.register_hook("pre_gateway_dispatch", _on_dispatch)
    ctx.register_hook("pre_tool_call", _on_tool_call)
    ctx.register_middleware("llm_request", _on_model_request)
    loading.note_plugin_registered()
    # Report from the start, not from the first message.
    for home in _served_homes():
        try:
            runtime_for(home)
        except ValueError as error:
            log.error("Memory is off in %s: %s", home.path, error)


def _served_homes() -> list[Home]:
    home = Home.at(get_hermes_home())
    try:
        config = home.config()
    except BadFile:
        config = {}
    switches = (
        os.environ.get("GATEWAY_MULTIPLEX_PROFILES"),
        config.get("multiplex_profiles"),
        dig(config, "gateway", "multiplex_profiles"),
    )
    others = [Home.at(path) for path in home.root.glob("profiles/*")] if any(map(is_on, switches)) else []
    return [home, *(other for other in others if other.saved_file.exists())]


def _on_dispatch(*, event: Any, gateway: Any, session_store: Any, **_: object) -> dict[str, str] | None:
    usual_home = Home.at(get_hermes_home())

    def home_of(source: Any) -> Home:
        profile = getattr(gateway.config, "multiplex_profiles", False) and source.profile
        if not profile:
            return usual_home
        return Home.at(usual_home.root if profile == "default" else usual_home.root / "profiles" / profile)

    source = event.source
    home = home_of(source)
    if single_member.shuts_out(home, event):
        return {"action": "skip", "reason": "this agent serves one member, in private"}
    overhearing.hear(event, home)
    if find_adapter := getattr(gateway, "_adapter_for_source", None):
        overhearing.listen_to(find_adapter(source), home_of)
    # One gateway keeps all its profiles' conversations in the first one's database.
    transcripts.retire_old_conversations(Home.of_process(), session_store)
    if event.get_command() == "debug" and not single_member.declared_member(home):
        return {"action": "rewrite", "text": wording.NO_DEBUG_REPORT}
    return None


def _on_tool_call(*, tool_name: str, **_: object) -> dict[str, str] | None:
    if tool_name == "skill_manage" and not single_member.declared_member(Home.at(get_hermes_home())):
        return {"action": "block", "message": wording.NO_SKILL_WRITING}
    return None


def _on_model_request(*, request: dict[str, Any], session_id: str = "", **_: object) -> dict[str, Any] | None:
    if transcripts.is_old(Home.of_process(), session_id):
        return {"request": transcripts.withhold_old_turns(request), "source": "peerwall"}
    return None
