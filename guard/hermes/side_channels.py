"""What config.yaml must say: the one list that `install` applies and `verify` checks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from guard.hermes.home import PLUGIN, PROVIDER, Home, dig, is_on

_SEPARATE = ("group_sessions_per_user", "thread_sessions_per_user")


@dataclass(frozen=True, slots=True)
class Requirement:
    check: str
    path: tuple[str, ...]
    value: str | int
    effect: str
    # The setting is a list, which must hold the value (True) or must not (False).
    listed: bool | None = None

    @property
    def name(self) -> str:
        return ".".join(self.path)

    def is_met(self, config: dict[str, Any]) -> bool:
        current = dig(config, *self.path)
        if self.listed is not None:
            return (isinstance(current, list) and self.value in current) == self.listed
        return is_on(current) if self.value is True else current is self.value or current == self.value


def requirements(home: Home, config: dict[str, Any], *, single_member: bool) -> list[Requirement]:
    needed = [
        Requirement("hermes.provider", ("memory", "provider"), PROVIDER, "memory goes through the guard"),
        Requirement("hermes.plugin", ("plugins", "enabled"), PLUGIN, "the guard's plugin is on", listed=True),
        Requirement(
            "hermes.plugin", ("plugins", "disabled"), PLUGIN, "the guard's plugin is on", listed=False
        ),
    ]
    needed += _file_delivery(home, config)
    if single_member:
        return needed
    apart = "each sender has a transcript of their own in groups and threads"
    return [
        *needed,
        Requirement(
            "side.user_md",
            ("memory", "user_profile_enabled"),
            False,
            "USER.md, which all members share, is off",
        ),
        Requirement(
            "side.memory_md",
            ("memory", "memory_enabled"),
            False,
            "MEMORY.md, which all members share, is off",
        ),
        Requirement(
            "side.session_search",
            ("agent", "disabled_toolsets"),
            "session_search",
            "session_search, which reads everyone's chats, is off",
            listed=True,
        ),
        Requirement(
            "side.skills", ("skills", "creation_nudge_interval"), 0, "no chat is made into a shared skill"
        ),
        *(Requirement("side.shared_threads", (name,), True, apart) for name in _SEPARATE),
        *(
            Requirement("side.shared_threads", (*path, "extra", name), True, apart)
            for path, block in platform_blocks(config)
            for name in _SEPARATE
            if dig(block, "extra", name) is not None
        ),
    ]


def _file_delivery(home: Home, config: dict[str, Any]) -> list[Requirement]:
    """With no tool at all, MEDIA:PATH in a reply sends a file, and @file:PATH in a message reads one."""
    sent = "a reply can attach files from set folders only"
    needed = [
        Requirement("side.attachments", ("gateway", "strict"), True, sent),
        Requirement("side.attachments", ("gateway", "trust_recent_files"), False, sent),
    ]
    folder, work = working_folder(home, config), str(home.work_folder)
    is_local = dig(config, "terminal", "backend") in (None, "local")
    if is_local and (folder == home.work_folder or home.path.is_relative_to(folder)):
        apart = f"hermes works in {work}, apart from its key and logs"
        needed += [
            Requirement("side.work_folder", ("terminal", "cwd"), work, apart),
            Requirement(
                "side.work_folder", ("gateway", "media_delivery_allow_dirs"), work, apart, listed=True
            ),
        ]
    return needed


def working_folder(home: Home, config: dict[str, Any]) -> Path:
    folder = str(dig(config, "terminal", "cwd") or "")
    if folder in ("", ".", "auto", "cwd"):
        env = home.environment()
        # Left unset it is the user's home, and whoever runs this may not be hermes's user.
        folder = env.get("TERMINAL_CWD") or env.get("MESSAGING_CWD") or "/"
    return Path(folder).expanduser().resolve()


def platform_blocks(config: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    for parent in (("platforms",), ("gateway", "platforms")):
        blocks = dig(config, *parent)
        for name, block in blocks.items() if isinstance(blocks, dict) else ():
            if isinstance(block, dict):
                yield (*parent, str(name)), block
    if isinstance(config.get("feishu"), dict):
        yield ("feishu",), config["feishu"]
