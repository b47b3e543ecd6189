"""What a guard is set up with, checked once so that a mistake shows at the start."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from guard.cells import HONCHO_ID
from guard.identity import MAX_ID_LENGTH, Sender
from guard.report.events import MAX_AGENT_NAME

HOSTED_HONCHO = "https://api.honcho.dev"
HOSTED_DASHBOARD = "https://app.honcho.dev/api-keys"


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "peerwall"


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    agent: str
    workspace: str
    base_url: str
    state_dir: Path
    api_key: str | None = field(default=None, repr=False)
    key_file: Path | None = None
    console_url: str | None = None
    console_token: str | None = field(default=None, repr=False)
    operators: frozenset[Sender] = frozenset()
    timeout: float = 60.0

    def __post_init__(self) -> None:
        check_agent(self.agent)
        if not HONCHO_ID.fullmatch(self.workspace) or len(self.workspace) > MAX_ID_LENGTH:
            raise ValueError("A workspace's name has only letters, digits, _ and -.")
        check_url(self.base_url, "Honcho's URL")
        check_console(self.console_url, self.console_token)
        if not all(isinstance(operator, Sender) for operator in self.operators):
            raise ValueError("Operators are Senders, such as Sender.feishu(open_id).")


def check_agent(name: str) -> None:
    if not (0 < len(name) <= MAX_AGENT_NAME and name.isprintable() and name == name.strip()):
        raise ValueError(
            f"An agent's name has 1 to {MAX_AGENT_NAME} printable characters, and no outer spaces. "
            "Is PEERWALL_AGENT set?"
        )


def check_console(url: str | None, token: str | None) -> None:
    if url:
        check_url(url, "The console's URL")
        if not re.fullmatch(r"[!-~]+", token or ""):
            raise ValueError("Reporting to a console takes the token from `peerwall enrol` (PEERWALL_TOKEN).")


def check_url(url: str, what: str) -> None:
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        parts = httpx.URL()
    if (
        parts.scheme not in ("http", "https")
        or not parts.host
        or parts.userinfo
        or parts.query
        or parts.fragment
    ):
        raise ValueError(f"{what} must look like https://host[:port][/path], with no password or query.")
