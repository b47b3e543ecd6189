"""The running guard of each hermes profile in this process."""

import logging
import threading
from typing import Literal

from guard import patch
from guard.engine import Engine
from guard.hermes.checks import check_hermes
from guard.hermes.home import Home
from guard.hermes.loading import check_loading
from guard.hermes.setup import read_setup
from guard.report.events import Check
from guard.watch import Watch

log = logging.getLogger("peerwall")

_runtimes: dict[Home, "Runtime"] = {}
_lock = threading.Lock()
_watched = True


class Runtime:
    name: Literal["hermes"] = "hermes"

    def __init__(self, home: Home) -> None:
        self.home = home
        self.setup = read_setup(home)
        self.observation = self.setup.options.observation if self.setup.options else None
        self.engine = Engine(self.setup.settings)
        if self.setup.problem:
            log.error("Memory is off: %s", self.setup.problem)
        self.is_patched = _watched and _apply_patch()
        self._watch = Watch(self.engine, self) if _watched else None

    def checks(self) -> list[Check]:
        return check_loading(self.home) + check_hermes(self.home, self.setup)

    def keep_running(self) -> None:
        if self._watch:
            self._watch.keep_running()


def runtime_for(home: Home) -> Runtime:
    with _lock:
        if home not in _runtimes:
            _runtimes[home] = Runtime(home)
        return _runtimes[home]


def inspect_only() -> None:
    """For `verify`, which loads the plugin to see that it can, and must not patch or pass for the agent."""
    global _watched
    _watched = False


def _apply_patch() -> bool:
    """Usually done already, at the interpreter's start. This covers an environment rebuilt without it."""
    try:
        patch.apply()
    except Exception:
        log.exception("The Honcho SDK could not be patched, so memory is off.")
        return False
    return True
