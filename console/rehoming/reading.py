"""Reads either workspace through the audit's client, which can neither write nor create."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from console.boundary.access import Access
from console.boundary.reading.client import Client, Missing, Stopped, Unreadable
from console.boundary.reading.reader import Reader, Row
from console.rehoming.failures import Failure
from guard.keys import KeySource

# The metadata field of each replayed message that names the old one. A stored format.
ORIGIN = "rehomed_from"


def origin(workspace: str, message_id: str) -> str:
    return f"{workspace}/{message_id}"


class OriginReader(Reader):
    def origins(self, session: str) -> list[tuple[str, str]]:
        """For each message its origin, which is empty unless it was replayed, and its peer."""
        try:
            return self._all(_origin, "messages", session)
        except Missing:
            return []


def _origin(row: Row) -> tuple[str, str]:
    return str((row.get("metadata") or {}).get(ORIGIN, "")), row["peer_id"]


@contextmanager
def reading(access: Access, workspace: str, on_request: Callable[[], None]) -> Iterator[OriginReader]:
    """A part that cannot be read ends the run: going on would lose messages, or write them twice."""
    key = KeySource(access.api_key, access.key_file).current
    try:
        with closing(OriginReader(Client(access.url, key, workspace, on_request=on_request))) as reader:
            yield reader
    except Stopped as stop:
        raise Failure(stop.code, workspace if stop.code == "key_rejected" else stop.detail) from None
    except Unreadable as error:
        raise Failure("unreadable", f"{workspace}: {error}") from None
