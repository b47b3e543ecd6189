"""The commands that connect a hermes container to this console."""

import shlex
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from console.config import LOOPBACK_HOSTS, bracketed


@dataclass(frozen=True)
class Instructions:
    agent_name: str
    console_url: str
    token: str = field(repr=False)

    get_package = "python -m pip install /path/to/peerwall"
    verify = "python -m guard verify"

    @property
    def install(self) -> str:
        variables = {
            "PEERWALL_AGENT": self.agent_name,
            "PEERWALL_CONSOLE_URL": self.console_url,
            "PEERWALL_TOKEN": self.token,
        }
        assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        return " \\\n".join([*assignments, "python -m guard install"])

    @property
    def is_loopback(self) -> bool:
        """Inside a container, such an address means the container itself."""
        return bracketed(urlsplit(self.console_url).hostname or "") in LOOPBACK_HOSTS
