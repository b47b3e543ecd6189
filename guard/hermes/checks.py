"""Whether a hermes profile is guarded: what config.yaml says, and what can reach the key."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from guard.broker_link import BrokerLink, check_no_key
from guard.checks import check_key_modes
from guard.hermes import key_copies, single_member
from guard.hermes.home import BadFile, Home, dig, read_or_empty
from guard.hermes.honcho_json import HonchoJson
from guard.hermes.loading import REINSTALL
from guard.hermes.setup import KEYLESS, Setup
from guard.hermes.side_channels import platform_blocks, requirements, working_folder
from guard.keys import KEY_SHAPE
from guard.report.events import Check, Status
from guard.report.results import failed, passed

# A cron job can run a script, whichever tools its author has.
_FILE_READERS = {"browser", "code_execution", "computer_use", "cronjob", "file", "terminal"}


def check_hermes(home: Home, setup: Setup, broker: BrokerLink) -> list[Check]:
    try:
        if setup.options is None:
            raise BadFile(setup.problem)
        config, member = home.config(), single_member.declared_member(home)
        key_files = _key_files(home, setup)
        return [
            passed("hermes.settings", 1, "honcho.json and config.yaml can be read."),
            *_check_requirements(home, config, single=member is not None),
            *([_check_single_member(home, member)] if member else []),
            check_key_modes(key_files),
            *key_copies.check(home, setup.settings.key_file),
            *(_check_brokered(home, config, broker) if broker.is_in_use else [_check_tools(config)]),
            _check_file_references(home, config, key_files),
            *_check_memory_is_on(config, setup.options.enabled),
            *setup.options.notes,
        ]
    except BadFile as error:
        return [failed("hermes.settings", 1, f"{error}.", "Mend it, then restart hermes.")]


def _check_requirements(home: Home, config: dict[str, Any], *, single: bool) -> list[Check]:
    checks = []
    for name, group in groupby(
        requirements(home, config, single_member=single), key=lambda needed: needed.check
    ):
        needs = list(group)
        if unmet := [needed.name for needed in needs if not needed.is_met(config)]:
            detail = f"config.yaml does not ensure that {needs[0].effect}: see {', '.join(unmet)}."
            checks.append(failed(name, 1, detail, REINSTALL))
        else:
            checks.append(passed(name, 1, f"In config.yaml, {needs[0].effect}."))
    return checks


def _check_single_member(home: Home, member: str) -> Check:
    if found := single_member.obstacles(home, member):
        fix = "Close those, or run `python -m guard install --no-single-member` to turn local memory off."
        return failed("side.single_member", 1, f"Local memory is on, but {'; '.join(found)}.", fix)
    return passed("side.single_member", 1, "Local memory is on, and hermes admits only its one member.")


def _key_files(home: Home, setup: Setup) -> list[Path]:
    key = setup.settings.api_key or ""

    def holds_a_key(file: Path) -> bool:
        try:
            text = file.read_bytes().replace(b"\0", b"").decode(errors="ignore")
        except OSError:
            return False
        return bool(KEY_SHAPE.search(text)) or (len(key) > len(KEYLESS) and key in text)

    files = [file for file in (HonchoJson.of(home).file, home.path / ".env") if holds_a_key(file)]
    return [*files, setup.settings.key_file] if setup.settings.key_file else files


def _file_readers(config: dict[str, Any]) -> str:
    from hermes_cli.tools_config import _get_platform_tools

    listed = config.get("platform_toolsets")
    platforms = {"feishu", *(path[-1] for path, block in platform_blocks(config) if block.get("enabled"))}
    platforms |= set(listed if isinstance(listed, dict) else ()) - {"cli", "cron"}
    toolsets = {name for platform in platforms for name in _get_platform_tools(config, platform)}
    return ", ".join(sorted(toolsets & _FILE_READERS))


def _check_tools(config: dict[str, Any]) -> Check:
    readers = _file_readers(config)
    if not readers:
        return passed("key.tool_access", 3, "No built-in tool that a chat can use reads local files.")
    detail = f"With its {readers} tools the model can read the key and every member's transcript."
    fix = f"Add {readers} to agent.disabled_toolsets in config.yaml, then restart hermes."
    return failed("key.tool_access", 3, detail, fix, Status.WARN)


def _check_brokered(home: Home, config: dict[str, Any], broker: BrokerLink) -> list[Check]:
    files = (HonchoJson.of(home).file, home.path / ".env", home.config_file)
    no_key = check_no_key({file.name: read_or_empty(file) for file in files})
    readers = _file_readers(config)
    if not readers:
        return [no_key, _check_tools(config)]
    if broker.serves_one_sender():
        detail = "The model's tools can read the broker token, which opens only its one sender's memory."
        return [no_key, passed("broker.tool_access", 1, detail, Status.NOTE)]
    detail = (
        f"With its {readers} tools the model can read the broker token, and so each of its members' memory."
    )
    fix = f"Limit the token to one sender, or add {readers} to agent.disabled_toolsets in config.yaml."
    return [no_key, failed("broker.tool_access", 1, detail, fix, Status.WARN)]


def _check_file_references(home: Home, config: dict[str, Any], key_files: list[Path]) -> Check:
    listed = dig(config, "gateway", "media_delivery_allow_dirs") or home.environment().get(
        "HERMES_MEDIA_ALLOW_DIRS"
    )
    names = re.split("[:,]", ":".join(map(str, listed)) if isinstance(listed, list) else str(listed or ""))
    attachable = [Path(name.strip()).expanduser().resolve() for name in names if name.strip()]
    private = [path.resolve() for path in (home.path, home.path / "logs", home.folder, *key_files)]
    for folder in (working_folder(home, config), *attachable):
        if any(path.is_relative_to(folder) for path in private):
            detail = f"With no tool, a member can fetch files under {folder}: the key or hermes's logs."
            fix = "Point terminal.cwd and gateway.media_delivery_allow_dirs in config.yaml at other folders."
            return failed("side.file_references", 3, detail, fix)
    return passed("side.file_references", 3, "The folders that members can fetch from hold no key or log.")


def _check_memory_is_on(config: dict[str, Any], enabled: bool) -> list[Check]:
    if not enabled:
        return [
            passed(
                "setting.enabled",
                1,
                "enabled is false in honcho.json, so this agent has no memory.",
                Status.NOTE,
            )
        ]
    if "memory" in (dig(config, "agent", "disabled_toolsets") or ()):
        return [
            passed(
                "setting.memory_toolset",
                1,
                "The memory toolset is off, and with it the five tools.",
                Status.NOTE,
            )
        ]
    return []
