"""What the background thread needs of the program that the guard runs in."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from guard.checks import check_key_modes
from guard.drill import Conversation
from guard.drill_cast import Member
from guard.engine import Engine
from guard.levels import Trigger
from guard.policy import Observation
from guard.report.events import Check
from guard.sdk import Turn


class Host(Protocol):
    @property
    def name(self) -> Literal["hermes", "library"]: ...

    @property
    def observation(self) -> Observation | None: ...

    def checks(self) -> list[Check]: ...

    def verify_afresh(self) -> None:
        """Have a new interpreter verify itself, and report."""

    def converse(self, member: Member, text: str) -> Conversation:
        """Take a message of the drill, by the way that a real one takes."""


class Library:
    name: Literal["library"] = "library"
    observation = Observation()

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def checks(self) -> list[Check]:
        key_file = self._engine.settings.key_file
        return [check_key_modes([key_file])] if key_file else []

    def verify_afresh(self) -> None:
        """Only the program itself knows how a new process of it is set up."""

    def converse(self, member: Member, text: str) -> Conversation:
        bounds = self._engine.bounds(member.sender, member.chat, Trigger.CHAT, text)
        return _PlainConversation(self._engine.bind(bounds), text)


@dataclass(frozen=True, slots=True)
class _PlainConversation:
    turn: Turn
    text: str = field(repr=False)

    def store(self, reply: str) -> None:
        self.turn.session.add_messages([self.turn.peer.message(self.text), self.turn.ai.message(reply)])

    def ask(self, question: str, about: str = "") -> str:
        return str(self.turn.peer.chat(question, target=about or None) or "")
