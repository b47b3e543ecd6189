from console.agents.models.agents import Agent, Process, Verification
from console.agents.models.decisions import (
    Call,
    Decision,
    KeySighting,
    Kinship,
    Outcome,
    PaidChat,
    Price,
    Refusal,
    Tally,
)
from console.agents.models.delivery import Gap, SeenEvent, Source

__all__ = [
    "Agent",
    "Call",
    "Decision",
    "Gap",
    "KeySighting",
    "Kinship",
    "Outcome",
    "PaidChat",
    "Price",
    "Process",
    "Refusal",
    "SeenEvent",
    "Source",
    "Tally",
    "Verification",
]
