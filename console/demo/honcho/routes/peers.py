"""Peers and their cards. Honcho has no route that deletes a peer."""

from starlette.responses import Response

from .. import schemas
from ..filters import PEERS, SESSIONS
from ..paging import page
from ..records import Json, Peer
from ..routing import PEER, WORKSPACE, Call, Keys, Router, reply

router = Router()


@router.on("POST", WORKSPACE + "/peers/list")
def list_peers(call: Call) -> Json:
    return page(PEERS.select(call.workspace.peers.values(), call.filters), call.paging)


@router.on("POST", WORKSPACE + "/peers", Keys.ANY)
def get_or_create(call: Call) -> Response:
    asked = call.body(schemas.PeerCreate)
    call.grant.require_own(call.path("workspace"), peer=asked.id)
    is_new = asked.id not in call.workspace.peers
    peer = _overwrite(call.ensure_workspace().ensure_peer(asked.id), asked)
    return reply(peer.wire(), 201 if is_new else 200)


@router.on("PUT", PEER, Keys.PEER)
def update(call: Call) -> Json:
    asked = call.body(schemas.PeerUpdate)
    return _overwrite(call.ensure_workspace().ensure_peer(call.path("peer")), asked).wire()


@router.on("POST", PEER + "/sessions", Keys.PEER)
def list_sessions(call: Call) -> Json:
    return page(SESSIONS.select(call.workspace.sessions_of(call.path("peer")), call.filters), call.paging)


@router.on("GET", PEER + "/card", Keys.PEER)
def get_card(call: Call) -> Json:
    call.workspace.peer(call.path("peer"))
    return {"peer_card": call.workspace.cards.get(_card_owners(call))}


@router.on("PUT", PEER + "/card", Keys.PEER)
def set_card(call: Call) -> Json:
    card = call.body(schemas.Card).peer_card
    workspace = call.ensure_workspace()
    workspace.ensure_peer(call.path("peer"))
    workspace.cards[_card_owners(call)] = card
    return {"peer_card": card}


def _card_owners(call: Call) -> tuple[str, str]:
    observer = call.path("peer")
    return observer, call.request.query_params.get("target", observer)


def _overwrite(peer: Peer, asked: schemas.PeerUpdate) -> Peer:
    if asked.metadata is not None:
        peer.metadata = asked.metadata
    if asked.configuration is not None:
        peer.configuration = asked.configuration
    return peer
