"""Cuts messages into passages of bounded length, so that a long one costs no more than many short ones."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from console.boundary.text.records import Text
from console.boundary.text.vocabulary import Vocabulary

_LENGTH = 96
_OVERLAP = 24


class Passage(NamedTuple):
    text: Text
    packed: bytes

    @property
    def units(self) -> Sequence[int]:
        return memoryview(self.packed).cast("I")

    @property
    def content(self) -> list[int]:
        """The units without the clause breaks."""
        return list(filter(None, self.units))


def windows(units: "array[int]") -> Iterator["array[int]"]:
    for start in range(0, max(len(units) - _OVERLAP, 1), _LENGTH - _OVERLAP):
        yield units[start : start + _LENGTH]


def cut(texts: Iterable[Text], vocabulary: Vocabulary) -> Iterator[Passage]:
    for text in texts:
        for packed in dict.fromkeys(window.tobytes() for window in windows(vocabulary.read(text.content))):
            yield Passage(text, packed)


def first_sayings(passages: Iterable[Passage]) -> list[Passage]:
    """Drop what an owner says again in the same kind of chat: it can be neither source nor excuse."""
    seen: defaultdict[tuple[str, bool], set[bytes]] = defaultdict(set)
    kept = []
    for passage in passages:
        earlier = seen[passage.text.owner, passage.text.in_group]
        if passage.packed not in earlier:
            earlier.add(passage.packed)
            kept.append(passage)
    return kept


def by_owner(passages: Iterable[Passage]) -> dict[str, list[Passage]]:
    grouped = defaultdict(list)
    for passage in passages:
        grouped[passage.text.owner].append(passage)
    return dict(grouped)
