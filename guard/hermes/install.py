"""The data step of `install` and `uninstall`: what changes in a hermes profile."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from guard.hermes import key_copies, single_member
from guard.hermes.config_edit import ConfigEdit
from guard.hermes.home import PLUGIN, PROVIDER, SAVED, Home, read_json
from guard.hermes.plan import CannotInstall, Plan
from guard.hermes.side_channels import requirements
from guard.identity import parse_sender
from guard.keys import KEY_SHAPE
from guard.settings import check_agent, check_console

# Imports stay inside register(): hermes would activate any provider class that it finds in the module.
_PROVIDER_SHIM = '''"""Written by `python -m guard install`."""


def register(ctx):
    from guard.hermes.provider import GuardedMemory

    ctx.register_memory_provider(GuardedMemory())
'''
_PLUGIN_SHIM = f'''"""Written by `python -m guard install`."""

import os


def retire_conversations_from_before_install(session_store, **_):
    for entry in session_store.list_sessions():
        if not entry.suspended and entry.created_at.timestamp() < os.path.getmtime(__file__):
            session_store.suspend_session(entry.session_key)


def register(ctx):
    try:
        from plugins.memory import load_memory_provider

        from guard.hermes import plugin

        # Loaded late, it can be half imported when two first messages arrive together.
        load_memory_provider("{PROVIDER}")
        plugin.register(ctx)
    except Exception:
        # Memory is off now, but those still hold what the stock provider injected.
        ctx.register_hook("pre_gateway_dispatch", retire_conversations_from_before_install)
        raise
'''
_MANIFEST = f"name: {PLUGIN}\nkind: standalone\ndescription: Tells Peerwall who typed each message.\n"


def plan_data(plan: Plan, home: Home, *, single: bool | None, operators: list[str] | None) -> None:
    if not home.path.is_dir():
        raise CannotInstall(f"There is no hermes at {home.path}. Set HERMES_HOME to its data folder.")
    plan.private_folders += [home.folder, home.work_folder]
    saved = _settings_to_save(plan, home, single, operators)
    record_file = home.folder / "install.json"
    record = read_json(record_file)
    edits = Plan()
    _edit_config(edits, home, record, single="single_member" in saved)
    key_copies.plan_placeholders(edits, home, record)

    # The way back is on disk before anything that it would undo.
    if edits.files and home.config_file.exists() and not _backup(home).exists():
        plan.write(
            _backup(home),
            home.config_file.read_bytes(),
            0o600,
            f"Keep a copy of config.yaml as {_backup(home)}",
        )
    plan.write(record_file, _json(record), 0o600)
    plan.write(home.saved_file, _json(saved), 0o600, f"Save the agent's settings in {home.saved_file}")
    plugins = home.path / "plugins"
    plan.write(plugins / PROVIDER / "__init__.py", _PROVIDER_SHIM.encode(), 0o644, "Add the memory provider")
    plan.write(plugins / PLUGIN / "__init__.py", _PLUGIN_SHIM.encode(), 0o644, "Add the plugin")
    plan.write(plugins / PLUGIN / "plugin.yaml", _MANIFEST.encode(), 0o644, "Add the plugin's manifest")
    plan.files |= edits.files
    plan.said += edits.said
    plan.warnings += edits.warnings
    for file in (home.path / "honcho.json", home.path / ".env"):
        if file.exists() and file.stat().st_mode & 0o077 and KEY_SHAPE.search(plan.text_of(file)):
            plan.tighten.append(file)
            plan.said.append(f"Close {file} to other users, since it holds a key")
    if plan.said and not (home.folder / "guarded-since").exists():
        plan.said.append(
            "Start new conversations after the restart: old ones stay on disk, unread by the model"
        )


def _settings_to_save(
    plan: Plan, home: Home, single: bool | None, operators: list[str] | None
) -> dict[str, Any]:
    before, env = home.saved(), home.environment()
    saved = before | {name: env[name] for name in SAVED if name in env}
    if "PEERWALL_AGENT" in saved:
        check_agent(saved["PEERWALL_AGENT"])
        if before.get("PEERWALL_AGENT", saved["PEERWALL_AGENT"]) != saved["PEERWALL_AGENT"]:
            plan.warnings.append("Memory is filed under the agent's name, so the new name starts with none.")
    else:
        plan.warnings.append("PEERWALL_AGENT is not set. hermes has no memory until it is.")
    check_console(saved.get("PEERWALL_CONSOLE_URL"), saved.get("PEERWALL_TOKEN"))
    if operators is not None:
        saved["operators"] = [str(sender) for sender in map(parse_sender, filter(None, operators))]
    if single:
        saved["single_member"] = single_member.only_allowed_user(home)
    elif single is False:
        saved.pop("single_member", None)
    if "single_member" in saved and (found := single_member.obstacles(home, saved["single_member"])):
        raise CannotInstall(
            "This agent cannot be single-member, because hermes would show its local memory to others:\n"
            + "".join(f"  - {obstacle}\n" for obstacle in found)
            + "Change those, or install with --no-single-member."
        )
    return saved


def _edit_config(plan: Plan, home: Home, record: dict[str, Any], *, single: bool) -> None:
    config = home.config()
    needs = requirements(home, config, single_member=single)
    undos = record.setdefault("undo", [])
    outdated = [undo for undo in undos if tuple(undo["path"]) not in {needed.path for needed in needs}]
    unmet = [needed for needed in needs if not needed.is_met(config)]
    if not (outdated or unmet):
        return
    edit = ConfigEdit(home.config_file)
    for undo in reversed(outdated):
        edit.undo(undo)
        undos.remove(undo)
        plan.said.append(f"Put back {'.'.join(undo['path'])}")
    for needed in unmet:
        undo = edit.meet(needed)
        if not any(tuple(earlier["path"]) == needed.path for earlier in undos):
            undos.append(undo)
        plan.said.append(f"Change {needed.name}, so that {needed.effect}")
    content = edit.render()
    plan.write(home.config_file, content, 0o600)
    # Only while the file is ours alone can the backup simply be put back.
    untouched = not _backup(home).exists() or record.get("written") == _digest(home.config_file)
    record["written"] = hashlib.sha256(content).hexdigest() if untouched else None


def plan_data_removal(plan: Plan, home: Home) -> None:
    record = read_json(home.folder / "install.json")
    if _backup(home).exists() and record.get("written") == _digest(home.config_file):
        plan.write(home.config_file, _backup(home).read_bytes(), 0o600, "Put back config.yaml")
    elif record.get("undo"):
        edit = ConfigEdit(home.config_file)
        for undo in reversed(record["undo"]):
            edit.undo(undo)
        plan.write(
            home.config_file,
            edit.render(),
            0o600,
            "Put back the guard's changes to config.yaml, and keep others",
        )
    key_copies.plan_restoring(plan, home, record)
    for path in (home.path / "plugins" / PROVIDER, home.path / "plugins" / PLUGIN):
        plan.remove(path)
    for path in (home.saved_file, home.folder / "guarded-since", _backup(home), home.folder / "install.json"):
        plan.remove(path)
    if plan.said:
        plan.warnings.append(
            "Stock hermes lets members' memory reach each other again, and does not read the guard's cells."
        )


def _backup(home: Home) -> Path:
    return home.folder / "config.yaml.before-install"


def _digest(file: Path) -> str:
    with suppress(FileNotFoundError):
        return hashlib.sha256(file.read_bytes()).hexdigest()
    return ""


def _json(value: object) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n"
