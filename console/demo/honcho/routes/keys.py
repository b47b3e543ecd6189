"""Minting keys. Honcho has no route that lists or revokes them."""

from .. import schemas
from ..errors import ApiError
from ..keys import Grant
from ..records import Json
from ..routing import Call, Keys, Router

router = Router()


@router.on("POST", "/v3/keys", Keys.ADMIN_ONLY)
def mint(call: Call) -> Json:
    asked = call.query(schemas.KeyRequest)
    if not asked.workspace_id:
        raise ApiError(422, "A key needs a workspace_id")
    key = call.keyring.mint(Grant(asked.workspace_id, asked.peer_id, asked.session_id))
    if asked.expires_at:
        # Honcho writes the expiry in a form it cannot read back, so such a key never works.
        call.keyring.revoke(key)
    return {"key": key}
