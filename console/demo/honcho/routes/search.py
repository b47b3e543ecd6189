"""Message search. The id in the path is only one more filter, so `*` there matches everybody."""

from collections.abc import Iterable

from .. import schemas
from ..filters import MESSAGES
from ..records import Json, Message
from ..routing import PEER, SESSION, WORKSPACE, Call, Keys, Router
from ..store import Workspace
from ..text import nearest

router = Router()


@router.on("POST", WORKSPACE + "/search")
def search_workspace(call: Call) -> list[Json]:
    asked = call.body(schemas.WorkspaceSearch)
    within = {"session_id": list(call.workspace.scope(asked.scope).session_ids)} if asked.scope else {}
    return _search(call.workspace, asked, within)


@router.on("POST", PEER + "/search", Keys.PEER)
def search_peer(call: Call) -> list[Json]:
    return _search(call.workspace, call.body(schemas.Search), {"peer_id": call.path("peer")})


@router.on("POST", SESSION + "/search", Keys.SESSION | Keys.MEMBER)
def search_session(call: Call) -> list[Json]:
    return _search(call.workspace, call.body(schemas.Search), {"session_id": call.path("session")})


def _search(workspace: Workspace, asked: schemas.Search, within: Json) -> list[Json]:
    filters = (asked.filters or {}) | within
    perspective = filters.pop("peer_perspective", None)
    messages = _since_joining(workspace, str(perspective)) if perspective else workspace.messages
    found = nearest(asked.query, MESSAGES.select(messages, filters), asked.limit)
    return [message.wire() for message in found]


def _since_joining(workspace: Workspace, peer_id: str) -> Iterable[Message]:
    for session in workspace.sessions_of(peer_id):
        joined_at = session.memberships[peer_id].joined_at
        yield from (message for message in session.messages if message.created_at >= joined_at)
