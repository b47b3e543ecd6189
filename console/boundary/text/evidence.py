"""Compares one held passage with one said passage. Places are positions among a passage's units."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from console.boundary.text.lexicon import HAN_SHARE, RARE
from console.boundary.text.vocabulary import IDENTIFIER, Vocabulary

# Weights, where one rare word is 1.
LEAST_FACT = 1.7
_LEAST_WHOLE_FACT = 1.35
LEAST_DETAIL = 0.8
_LONG_STRETCH = 2.8
_GAP_COST = 0.5
_DISTANCE_COST = 0.1
# How much of a clause the other text must share.
_MOST_OF_HELD = 0.7
_MOST_OF_SAID = 0.75
_NEIGHBOURS = (-2, -1, 1, 2)


class Reading:
    """A passage's units without the breaks, and the clauses that the breaks made."""

    def __init__(self, units: Sequence[int], vocabulary: Vocabulary) -> None:
        self.units: list[int] = []
        self.clauses: list[range] = []
        for is_content, clause in groupby(units, bool):
            if is_content:
                start = len(self.units)
                self.units.extend(clause)
                self.clauses.append(range(start, len(self.units)))
        self.weights = vocabulary.weigh(self.units)
        self.identifiers = [place for place, weight in enumerate(self.weights) if weight == IDENTIFIER]
        self.vocabulary = vocabulary

    def weight(self, places: Iterable[int]) -> float:
        """Saying a word twice adds nothing."""
        return sum({self.units[place]: self.weights[place] for place in sorted(places)}.values())

    def is_rare(self, place: int) -> bool:
        return self.weights[place] >= RARE * (HAN_SHARE if self.vocabulary.is_han[self.units[place]] else 1)

    def shared_with(self, other: Sequence[int]) -> set[int]:
        """The places that `other` has too. A Chinese character counts only in or beside a shared word."""
        present, pairs, is_han = set(other), set(pairwise(other)), self.vocabulary.is_han
        starts = [place for place, pair in enumerate(pairwise(self.units)) if pair in pairs]
        paired = {*starts, *(place + 1 for place in starts)}
        return paired | {
            place
            for place, unit in enumerate(self.units)
            if unit in present
            and place not in paired
            and (not is_han[unit] or any(place + step in paired for step in _NEIGHBOURS))
        }


def shared_fact(held: Reading, said: Reading) -> set[int]:
    """The places of `held` that repeat a fact in `said`; none if the two merely have words in common."""
    in_said = said.shared_with(held.units)
    near, _ = _best_stretch(w if p in in_said else -_DISTANCE_COST for p, w in enumerate(said.weights))
    shared = held.shared_with(said.units[near.start : near.stop])
    identifiers = {place for place in held.identifiers if held.units[place] in said.units}

    # A conclusion opens with its subject, whom the speaker called "I".
    covered = set(_covered_clauses(held, shared, _MOST_OF_HELD, subject=0))
    quoted = {said.units[place] for place in _covered_clauses(said, in_said, _MOST_OF_SAID)}
    fact = covered | {place for place in shared if held.units[place] in quoted}
    stretch, gain = _best_stretch(w if p in shared else -w * _GAP_COST for p, w in enumerate(held.weights))
    if gain >= _LONG_STRETCH:
        fact.update(shared.intersection(stretch))
    fact |= identifiers

    weight = held.weight(fact)
    if weight >= _LONG_STRETCH:
        return fact
    if _differ(held, said.units[max(near.start - 1, 0) : near.stop + 1]):
        return set()
    # Less will do when it is all that the speaker said, and all that the clause holds.
    is_whole = len(in_said) == len(said.units) and fact == covered
    least, least_rare = (_LEAST_WHOLE_FACT, RARE * HAN_SHARE) if is_whole else (LEAST_FACT, RARE)
    return fact if weight >= least and held.weight(filter(held.is_rare, fact)) >= least_rare else set()


def _covered_clauses(
    text: Reading, shared: set[int], share: float, subject: int | None = None
) -> Iterator[int]:
    """The shared places of each clause that is at least `share` shared."""
    for clause in text.clauses:
        if found := shared.intersection(clause):
            lacking = text.weight(place for place in clause if place not in found and place != subject)
            if text.weight(found) * (1 - share) >= lacking * share:
                yield from found


def _differ(held: Reading, said: Sequence[int]) -> bool:
    """Whether the two name different colours, weekdays or months."""
    for words in held.vocabulary.alternatives:
        ours, theirs = words.intersection(held.units), words.intersection(said)
        if ours and theirs and ours.isdisjoint(theirs):
            return True
    return False


def _best_stretch(gains: Iterable[float]) -> tuple[range, float]:
    """The run of places with the greatest sum, and that sum."""
    best, best_sum, start, running = range(0), 0.0, 0, 0.0
    for place, gain in enumerate(gains):
        running += gain
        if running <= 0:
            start, running = place + 1, 0.0
        elif running > best_sum:
            best, best_sum = range(start, place + 1), running
    return best, best_sum
