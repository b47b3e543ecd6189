"""After a 401 or 403 nothing is sent with that key, by any of the agent's processes, until a probe passes."""

import time
from typing import Literal

from guard.keys import Key, KeySource
from guard.refusal import Reason, Refused
from guard.state import State

PROBE_SECONDS = 300


class KeyStop:
    def __init__(self, source: KeySource, state: State) -> None:
        self.source = source
        self._state = state
        self._accepted: Key | None = None

    def usable_key(self) -> Key:
        key = self.source.current()
        if self._is_stopped(key):
            raise Refused(Reason.KEY_STOPPED)
        return key

    def note_accepted(self, key: Key) -> None:
        self._accepted = key

    def stop(self, key: Key) -> None:
        self._accepted = None
        with self._state.open() as db:
            db.execute("INSERT OR IGNORE INTO stopped_keys VALUES (?, ?)", (key.fingerprint, time.time()))

    def lift(self, key: Key) -> None:
        with self._state.open() as db:
            db.execute("DELETE FROM stopped_keys WHERE fingerprint = ?", (key.fingerprint,))
        self.note_accepted(key)

    def claim_probe(self) -> Key | None:
        """The stopped key, if it is due for a probe and no other process has taken that on."""
        key = self.source.current()
        if not self._is_stopped(key):
            return None
        with self._state.open() as db:
            claimed = db.execute(
                # abs(): a clock that is set back must not put the probe off.
                "UPDATE stopped_keys SET probed_at = ?1 WHERE fingerprint = ?2 AND abs(?1 - probed_at) >= ?3",
                (time.time(), key.fingerprint, PROBE_SECONDS),
            ).rowcount
        return key if claimed else None

    def describe(self) -> tuple[str | None, Literal["untried", "accepted", "stopped", "missing"]]:
        try:
            key = self.source.current()
        except Refused:
            return None, "missing"
        try:
            if self._is_stopped(key):
                return key.fingerprint, "stopped"
        except Refused:
            return key.fingerprint, "untried"
        return key.fingerprint, "accepted" if key == self._accepted else "untried"

    def _is_stopped(self, key: Key) -> bool:
        with self._state.open() as db:
            rows = db.execute("SELECT 1 FROM stopped_keys WHERE fingerprint = ?", (key.fingerprint,))
            return bool(rows.fetchall())
