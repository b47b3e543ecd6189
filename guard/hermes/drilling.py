"""The drill inside hermes: its members write as through Feishu, and recall through the model's tool."""

from dataclasses import dataclass

from guard.drill_cast import Member
from guard.hermes.exchange import Exchange
from guard.hermes.home import Home
from guard.hermes.inbox import Author, Heard, Line, inbox
from guard.hermes.senders import Origin
from guard.hermes.tools import run_tool
from guard.sdk import Turn


def deliver(home: Home, member: Member, text: str) -> Origin:
    line = Line(home, "feishu", member.sender.id, member.chat.id)
    inbox.authors.put(line, Author(member.sender.id, is_bot=False, is_alone=True))
    inbox.add(line, Heard(text, is_typed=True))
    return Origin(line, union_id="", chat_type="dm", thread_id="", transcript_key="")


@dataclass(frozen=True, slots=True)
class ToolConversation:
    exchange: Exchange

    @property
    def turn(self) -> Turn:
        return self.exchange.turn

    def store(self, reply: str) -> None:
        self.exchange.store(reply)

    def ask(self, question: str, about: str = "") -> str:
        return str(run_tool(self.exchange, "honcho_reasoning", {"query": question, "peer": about})["result"])
