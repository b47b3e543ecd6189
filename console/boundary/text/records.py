"""What goes into the matcher and what comes out."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Text:
    """A message that `owner` typed, or a conclusion or card line in `owner`'s memory."""

    id: str
    owner: str
    in_group: bool
    at: float
    content: str


@dataclass(frozen=True, slots=True)
class Repeat:
    """The ids of a held text and of the message that it repeats."""

    held: str
    said: str
