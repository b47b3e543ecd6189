"""Locates the words that two texts share, for highlighting."""

from array import array

from console.boundary.text.evidence import shared_fact
from console.boundary.text.passages import windows
from console.boundary.text.reading import Reading
from console.boundary.text.units import BREAK, located_units
from console.boundary.text.vocabulary import Vocabulary

Span = tuple[int, int]

# A long message has hundreds of passages, and only those with most units in common can hold the fact.
_CLOSEST = 8


def shared_spans(held: str, said: str) -> tuple[list[Span], list[Span]]:
    """The shared words in each text, as ordered, disjoint `(start, end)` offsets into the strings given."""
    vocabulary = Vocabulary()
    held_parts, said_parts = _parts(held, vocabulary), _parts(said, vocabulary)
    in_held: set[Span] = set()
    in_said: set[Span] = set()
    for held_part, held_spans in held_parts:
        units = set(held_part.units)
        closest = sorted(said_parts, key=lambda part: -len(units.intersection(part[0].units)))
        for said_part, said_spans in closest[:_CLOSEST]:
            fact = sorted(shared_fact(held_part, said_part))
            in_held.update(held_spans[place] for place in fact)
            echoed = said_part.shared_with([held_part.units[place] for place in fact])
            in_said.update(said_spans[place] for place in echoed)
    return _joined(in_held, held), _joined(in_said, said)


def _parts(text: str, vocabulary: Vocabulary) -> list[tuple[Reading, list[Span]]]:
    """The passages that the matcher saw, each with the span of every unit."""
    located = list(located_units(text))
    parts = []
    for window in windows(array("I", range(len(located)))):
        part = [located[place] for place in window]
        reading = Reading([vocabulary.number(unit) for unit, _, _ in part], vocabulary)
        parts.append((reading, [(start, end) for unit, start, end in part if unit != BREAK]))
    return parts


def _joined(spans: set[Span], text: str) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip():
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
