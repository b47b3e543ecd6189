"""Compares one held passage with one said passage. Places are positions among a passage's units."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from math import log2

from console.boundary.text.vocabulary import IDENTIFIER, Vocabulary

# In units of one rare word.
_LEAST_FACT = 1.7
_LONG_STRETCH = 3.5
_LEAST_DETAIL = 0.8
_GAP_COST = 0.5
_DISTANCE_COST = 0.1
# How much of a clause the other text must share.
_MOST_OF_HELD = 0.7
_MOST_OF_SAID = 0.8
_MOST_OF_FACT = 0.7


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
        self._is_han = vocabulary.is_han

    def weight(self, places: Iterable[int]) -> float:
        """Saying a word twice adds nothing."""
        return sum({self.units[place]: self.weights[place] for place in sorted(places)}.values())

    def shared_with(self, other: Sequence[int]) -> set[int]:
        """The places that `other` has too. A Chinese character needs a neighbour to make a word."""
        present, pairs = set(other), set(pairwise(other))
        places = {p for p, unit in enumerate(self.units) if unit in present and not self._is_han[unit]}
        for place, pair in enumerate(pairwise(self.units)):
            if pair in pairs:
                places.update((place, place + 1))
        return places

    def covered_clauses(self, shared: set[int], other: Sequence[int], share: float) -> Iterator[int]:
        """The shared places of each clause of which `other` has at least `share`."""
        present = set(other)
        for clause in self.clauses:
            found = sum(self.weights[place] for place in clause if place in shared)
            lacking = sum(self.weights[place] for place in clause if self.units[place] not in present)
            if found >= share * (found + lacking):
                yield from shared.intersection(clause)


def shared_fact(held: Reading, said: Reading) -> set[int]:
    """The places of `held` that repeat a fact in `said`; none if the two merely have words in common."""
    in_said = said.shared_with(held.units)
    near, _ = _best_stretch(w if p in in_said else -_DISTANCE_COST for p, w in enumerate(said.weights))
    nearby = said.units[near.start : near.stop]
    shared = held.shared_with(nearby)

    fact = set(held.covered_clauses(shared, nearby, _MOST_OF_HELD))
    quoted = {said.units[place] for place in said.covered_clauses(in_said, held.units, _MOST_OF_SAID)}
    fact.update(place for place in shared if held.units[place] in quoted)
    stretch, gain = _best_stretch(w if p in shared else -w * _GAP_COST for p, w in enumerate(held.weights))
    if gain >= _LONG_STRETCH:
        fact.update(shared.intersection(stretch))
    fact.update(p for p, w in enumerate(held.weights) if w == IDENTIFIER and held.units[p] in said.units)
    return fact if held.weight(fact) >= _LEAST_FACT else set()


def accounts_for(held: Reading, fact: set[int], known: set[int]) -> bool:
    """Whether `known` leaves no telling detail of `fact` open."""
    rest = held.weight(fact - known)
    return rest < _LEAST_DETAIL and rest <= (1 - _MOST_OF_FACT) * held.weight(fact)


def surprise(held: Reading, places: set[int], said: Sequence[int], rarity: Sequence[float]) -> float:
    """How unlikely it is, in bits, that `said` has these places of `held` by chance."""
    if any(held.weights[place] == IDENTIFIER for place in places):
        return float("inf")
    pairs, anywhere = set(pairwise(said)), log2(len(said) or 1)
    bits = {}
    for place in sorted(places):
        unit = held.units[place]
        follows = place - 1 in places and (held.units[place - 1], unit) in pairs
        bits[unit, follows and held.units[place - 1]] = max(rarity[unit] - (0 if follows else anywhere), 0)
    return sum(bits.values())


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
