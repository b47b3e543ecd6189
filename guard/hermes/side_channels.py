"""What config.yaml must say: the one list that `install` applies and `verify` checks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from guard.hermes.home import PLUGIN, PROVIDER, dig, is_on

_SEPARATE = ("group_sessions_per_user", "thread_sessions_per_user")


@dataclass(frozen=True, slots=True)
class Requirement:
    check: str
    path: tuple[str, ...]
    value: str | bool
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


def requirements(config: dict[str, Any], *, single_member: bool) -> list[Requirement]:
    needed = [
        Requirement("hermes.provider", ("memory", "provider"), PROVIDER, "memory goes through the guard"),
        Requirement("hermes.plugin", ("plugins", "enabled"), PLUGIN, "the guard's plugin is on", listed=True),
        Requirement(
            "hermes.plugin", ("plugins", "disabled"), PLUGIN, "the guard's plugin is on", listed=False
        ),
    ]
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
        *(Requirement("side.shared_threads", (name,), True, apart) for name in _SEPARATE),
        *(
            Requirement("side.shared_threads", (*path, "extra", name), True, apart)
            for path, block in platform_blocks(config)
            for name in _SEPARATE
            if dig(block, "extra", name) is not None
        ),
    ]


def platform_blocks(config: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    for parent in (("platforms",), ("gateway", "platforms")):
        blocks = dig(config, *parent)
        for name, block in blocks.items() if isinstance(blocks, dict) else ():
            if isinstance(block, dict):
                yield (*parent, str(name)), block
    if isinstance(config.get("feishu"), dict):
        yield ("feishu",), config["feishu"]
