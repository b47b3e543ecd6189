"""Finds the few passages worth comparing with a held text, at the same cost in a workspace of any size.

A key is a word, or a run of two or four units; runs keep working when every single word is frequent. Runs
are hashed into flat arrays, as a dict of millions would not fit in memory. A fact has several, so it survives
a collision; an identifier has one key, so words have slots of their own. Units are numbered in a fixed order
and integers hash alike in every process, so results are repeatable.
"""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, filterfalse, pairwise

from console.boundary.text.passages import Passage
from console.boundary.text.vocabulary import Vocabulary

# A key lists its earliest passages, then a few more from new speakers only. So one talkative member
# cannot hide that many people use a phrase.
_ANY_SPEAKER = 8
_NEW_SPEAKER = 6
_SPEAKER_BITS = 16
_ROOM = _ANY_SPEAKER + _NEW_SPEAKER
_SLOTS_PER_UNIT = 4
_MOST_SLOTS = 1 << 23
_ENTRIES_PER_LOOKUP = 48


class Index:
    def __init__(self, passages: Sequence[Passage], asked: Sequence[Passage], vocabulary: Vocabulary) -> None:
        """Index `passages`, which are in order of time, under the keys that occur in `asked`."""
        self._passages = passages
        self._is_han = vocabulary.is_han
        size = sum(len(passage.units) for passage in asked) * _SLOTS_PER_UNIT
        self._run_slots = min(size + 4096, _MOST_SLOTS) | 1
        self._word_slots = len(vocabulary.spellings)
        self._size = self._word_slots + self._run_slots
        self._room = bytearray(self._size)
        for passage in asked:
            for slot in self._slots(passage.units):
                self._room[slot] = _ROOM
        # Each slot heads a linked list of entries. Entry 0 ends a list.
        self._head = array("I", [0]) * self._size
        self._next = array("I", [0])
        self._passage = array("I", [0])
        self._fill()

    def candidates(self, units: Sequence[int], limit: int, *, popular: bool = False) -> list[Passage]:
        """The passages that share the most of the rarest keys of `units`.

        Keys that many people use point at no one source, and are followed only if `popular` is set.
        """
        head, following, passage = self._head, self._next, self._passage
        found = []
        slots = dict.fromkeys(filter((head if popular else self._room).__getitem__, self._slots(units)))
        for slot in sorted(slots, key=self._room.__getitem__, reverse=True):
            entry = head[slot]
            while entry:
                found.append(passage[entry])
                entry = following[entry]
            if len(found) >= _ENTRIES_PER_LOOKUP + 2 * len(units):
                break
        found.sort()  # so that the earlier passage wins a tie
        votes = Counter(found)
        ranked = sorted(votes, key=votes.__getitem__, reverse=True)
        return [self._passages[number] for number in ranked[:limit]]

    def _slots(self, units: Sequence[int]) -> Iterator[int]:
        units = list(filter(None, units))
        words = filterfalse(self._is_han.__getitem__, units)
        fours = zip(units, units[1:], units[2:], units[3:], strict=False)
        runs = map(self._run_slots.__rmod__, map(hash, chain(pairwise(units), fours)))
        return chain(words, map(self._word_slots.__add__, runs))

    def _fill(self) -> None:
        room, head, following, entries = self._room, self._head, self._next, self._passage
        heard = array("H", [0]) * self._size
        speakers: dict[tuple[str, bool], int] = {}
        for number, passage in enumerate(self._passages):
            speaker = speakers.setdefault((passage.text.owner, passage.text.in_group), len(speakers))
            bit = 1 << speaker % _SPEAKER_BITS
            for slot in set(filter(room.__getitem__, self._slots(passage.units))):
                if room[slot] <= _NEW_SPEAKER:
                    if heard[slot] & bit:
                        continue
                    heard[slot] |= bit
                room[slot] -= 1
                following.append(head[slot])
                head[slot] = len(entries)
                entries.append(number)
