"""Events on disk, from before their request leaves until the console has them."""

import json
import os
import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from guard.refusal import Refused
from guard.state import State

# About 40 MB. Past it the oldest go, and the console sees the jump in `seq`.
MAX_EVENTS = 100_000


@dataclass(frozen=True, slots=True)
class Stretch:
    """The oldest events of one spool."""

    source: str
    last_seq: int
    events: list[dict[str, Any]]


class Spool:
    def __init__(self, state: State) -> None:
        self._state = state
        self._unwritten = 0

    def append(self, kind: str, fields: dict[str, Any]) -> str:
        """Store an event and return its id, or raise Refused."""
        with self._state.open() as db:
            self._own_up(db)
            return _insert(db, kind, fields)

    def append_or_count(self, kind: str, fields: dict[str, Any]) -> None:
        """For what has happened already, and cannot be refused. A failure shows later as a gap."""
        try:
            self.append(kind, fields)
        except Refused:
            self._unwritten += 1

    def oldest(self, limit: int) -> Stretch | None:
        with self._state.open() as db:
            self._own_up(db)
            rows = db.execute("SELECT seq, body FROM events ORDER BY seq LIMIT ?", (limit,)).fetchall()
            if not rows:
                return None
            source = self._state.fact("source")
        events = []
        for seq, body in rows:
            # An unreadable row is left out, and shows as a jump in `seq`.
            with suppress(ValueError, TypeError):
                events.append({**json.loads(body), "source": source, "seq": seq})
        return Stretch(source, rows[-1][0], events)

    def forget(self, stretch: Stretch) -> None:
        with self._state.open() as db:
            db.execute(
                "DELETE FROM events WHERE seq <= ? AND ? = (SELECT value FROM facts WHERE name = 'source')",
                (stretch.last_seq, stretch.source),
            )

    def pending(self) -> int:
        with self._state.open() as db:
            return int(db.execute("SELECT count(*) FROM events").fetchall()[0][0])

    def _own_up(self, db: sqlite3.Connection) -> None:
        if self._state.was_damaged:
            _insert(db, "gap", {"cause": "spool_damaged"})
            self._state.was_damaged = False
        if lost := self._unwritten:
            _insert(db, "gap", {"cause": "spool_unwritable", "lost": lost})
            self._unwritten -= lost


def _insert(db: sqlite3.Connection, kind: str, fields: dict[str, Any]) -> str:
    now = time.time()
    # Ids that grow with time keep the console's index cheap to add to.
    event_id = f"{int(now * 1000):012x}{os.urandom(10).hex()}"
    body = to_json({"v": 1, "id": event_id, "at": datetime.fromtimestamp(now, UTC), "kind": kind, **fields})
    seq = db.execute("INSERT INTO events (body) VALUES (?)", (body,)).lastrowid
    if seq is not None and seq > MAX_EVENTS and seq % 100 == 0:
        db.execute("DELETE FROM events WHERE seq <= ?", (seq - MAX_EVENTS,))
    return event_id
