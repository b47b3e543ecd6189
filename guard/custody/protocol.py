"""What is said over the keeper's socket: one JSON line each way. Keys go in, and none ever comes out."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from guard.report.events import AgentName, Fingerprint, HonchoId, Uid

MAX_REQUEST_BYTES = 64 * 1024
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]


class Order(StrEnum):
    LEAK = "leak"
    ROUTINE = "routine"
    # There is no old key to revoke.
    FIRST = "first"


class Step(StrEnum):
    REVOKE = "revoke"
    PASTE = "paste"
    DELIVER = "deliver"
    WATCH = "watch"
    PROVE = "prove"


STEPS = {
    Order.LEAK: (Step.REVOKE, Step.PASTE, Step.DELIVER, Step.WATCH, Step.PROVE),
    Order.ROUTINE: (Step.PASTE, Step.DELIVER, Step.WATCH, Step.REVOKE, Step.PROVE),
    Order.FIRST: (Step.PASTE, Step.DELIVER),
}


class Trouble(StrEnum):
    UNREACHABLE = "unreachable"
    BAD_REQUEST = "bad_request"
    STORAGE = "storage"
    NO_SUCH_KEY = "no_such_key"
    HAS_A_KEY = "has_a_key"
    ALREADY_ROTATING = "already_rotating"
    LEAKED = "leaked"
    SELF_HOSTED = "self_hosted"
    KEY_IN_TEXT = "key_in_text"
    OUT_OF_ORDER = "out_of_order"
    NOT_A_KEY = "not_a_key"
    SAME_KEY = "same_key"
    RETIRED_KEY = "retired_key"
    KEY_REJECTED = "key_rejected"
    WRONG_SCOPE = "wrong_scope"
    NO_DATA = "no_data"
    OTHER_DATA = "other_data"
    HONCHO_UNSURE = "honcho_unsure"
    OLD_KEY_ALIVE = "old_key_alive"


class KeeperError(Exception):
    """`detail` is a path, a workspace or a status. It never holds a key, or anything that Honcho wrote."""

    def __init__(self, trouble: Trouble, detail: str = "") -> None:
        super().__init__(trouble, detail)
        self.trouble = trouble
        self.detail = detail

    def __str__(self) -> str:
        return MESSAGES[self.trouble] % {"detail": self.detail}


MESSAGES = {
    Trouble.UNREACHABLE: "The keeper does not answer at %(detail)s. Start it, and try again.",
    Trouble.BAD_REQUEST: "The keeper could not read the request (%(detail)s).",
    Trouble.STORAGE: "The keeper cannot use its files: %(detail)s.",
    Trouble.NO_SUCH_KEY: "The keeper does not hold that key.",
    Trouble.HAS_A_KEY: "There is a key in that place already. Rotate it instead.",
    Trouble.ALREADY_ROTATING: "That key is being rotated already. Finish or cancel that rotation first.",
    Trouble.LEAKED: "That key was reported as leaked, so it has to be revoked first.",
    Trouble.SELF_HOSTED: "A self-hosted Honcho revokes all keys at once, so revoke first, as after a leak.",
    Trouble.KEY_IN_TEXT: "A label or a name looked like a key, so nothing was kept.",
    Trouble.OUT_OF_ORDER: "The rotation is not at that step. It may have moved on in another window.",
    Trouble.NOT_A_KEY: "That is not a whole key. Copy it again from Honcho's dashboard, unmasked.",
    Trouble.SAME_KEY: "That is the key that is being replaced. Create a new one.",
    Trouble.RETIRED_KEY: "That key has leaked or been revoked, and is never used again. Create a new one.",
    Trouble.KEY_REJECTED: "Honcho does not accept the new key. Is it mistyped, cut short or revoked?",
    Trouble.WRONG_SCOPE: "The new key is valid, but its scope does not cover the workspace %(detail)s.",
    Trouble.NO_DATA: "The new key sees no data in %(detail)s. Is it from another Honcho account?",
    Trouble.OTHER_DATA: "The new key sees other data in %(detail)s than before. Is it from another account?",
    Trouble.HONCHO_UNSURE: "Honcho gave no clear answer (%(detail)s), so nothing is proven. Try again.",
    Trouble.OLD_KEY_ALIVE: "The old key is still alive (%(detail)s). Revoke it, and check again.",
}


class KeyInfo(BaseModel):
    fingerprint: Fingerprint
    last_four: str


class NewKey(KeyInfo):
    label: str
    scope: Literal["admin", "workspace"]


class Entry(BaseModel):
    """Who did what, when, and with what proof."""

    what: Step | Literal["start", "leaked", "cancel"]
    who: str
    at: datetime
    proof: dict[str, str | list[str]] = {}


class Rotation(BaseModel):
    id: Uid
    order: Order
    # The variables of honcho.env that get the new key.
    variables: list[str]
    workspaces: list[str]
    old: KeyInfo | None
    new: NewKey | None = None
    # Keys that were delivered, and then given up for another.
    abandoned: list[KeyInfo] = []
    entries: list[Entry]

    def entry(self, what: str) -> Entry | None:
        """The latest that counts: what was done with one new key says nothing of the next."""
        for entry in reversed(self.entries):
            if entry.what == what:
                return entry
            if entry.what == Step.PASTE and what in (Step.DELIVER, Step.WATCH, Step.PROVE):
                break
        return None

    @property
    def is_cancelled(self) -> bool:
        return self.entry("cancel") is not None

    @property
    def next_step(self) -> Step | None:
        """None once it is finished or cancelled."""
        if self.is_cancelled:
            return None
        return next((step for step in STEPS[self.order] if not self.entry(step)), None)


class Consumer(BaseModel):
    """A folder with a key file: an agent's, or the console's."""

    folder: str
    file: str
    variable: str
    key: KeyInfo | None


class Problem(BaseModel):
    kind: Literal["mode", "owner", "unusable", "bad_value", "stray_key", "retired_key"]
    path: str
    found: str = ""
    expected: str = ""


class Status(BaseModel):
    honcho_url: str
    # By variable of honcho.env.
    keys: dict[str, KeyInfo]
    consumers: list[Consumer]
    problems: list[Problem]
    # Oldest first.
    rotations: list[Rotation]


class Look(BaseModel):
    """Asks for the status, and for a key file for each of these agents."""

    op: Literal["look"] = "look"
    agents: list[AgentName] = []


class Start(BaseModel):
    op: Literal["start"] = "start"
    who: Name
    order: Order
    workspaces: Annotated[list[HonchoId], Field(min_length=1, max_length=20)]
    fingerprint: Fingerprint | None = None
    # For a first key: the agent whose own it is, or None for the shared one.
    agent: AgentName | None = None


class Advance(BaseModel):
    op: Literal["advance"] = "advance"
    rotation: Uid
    who: Name
    # `leaked` turns a routine rotation into the other order.
    step: Step | Literal["leaked", "cancel"]
    # For PASTE.
    key: str = Field(default="", repr=False)
    label: Annotated[str, StringConstraints(max_length=200)] = ""
    workspace_is_new: bool = False
    # For WATCH: the agents that were seen on the new key, or None if nobody could look.
    agents: list[AgentName] | None = None


Request = Annotated[Look | Start | Advance, Field(discriminator="op")]


class Reply(BaseModel):
    status: Status | None = None
    trouble: Trouble | None = None
    detail: str = ""
