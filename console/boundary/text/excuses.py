"""The two innocent reasons for holding another's fact: the holder typed it too, or many people did."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from console.boundary.text.chance import MANY_PEOPLE, Chance, beyond_chance
from console.boundary.text.contrast import swaps
from console.boundary.text.evidence import LEAST_DETAIL, LEAST_FACT
from console.boundary.text.passages import Passage
from console.boundary.text.reading import Reading

# The share of a fact that a model may have put in words that its speaker did not use.
_REWORDED = 0.4


class OwnWords:
    """The places of one held passage that its owner had typed."""

    def __init__(self, held: Reading, chance: Chance, passages_typed: int) -> None:
        self.places: set[int] = set()
        self._held = held
        self._chance = chance
        self._needed = beyond_chance(passages_typed)
        self._typed: list[Passage] = []

    def add(self, passages: Iterable[Passage]) -> None:
        """Stray words from unrelated messages do not add up: each passage must be a match by itself."""
        held = self._held
        units = set(held.units)
        for passage in passages:
            if self._chance.at_most(held, units.intersection(passage.units)) < self._needed:
                continue
            content = passage.content
            shared = held.shared_with(content)
            is_phrase = len(shared) > 1 or not shared.isdisjoint(held.identifiers)
            if is_phrase and self._chance.surprise(held, shared, content) >= self._needed:
                self.places |= shared
                self._typed.append(passage)

    def explain(self, fact: set[int]) -> bool:
        rest = fact - self.places
        weight = self._held.weight(rest)
        if weight < LEAST_DETAIL:
            return True
        is_rewording = weight < LEAST_FACT and weight <= _REWORDED * self._held.weight(fact)
        return is_rewording and not self._said_otherwise(rest)

    def fit_better(self, fact: set[int], said: Reading) -> bool:
        """Whether the owner wrote of the same thing, with the value that `said` lacks."""
        held = self._held
        if fact.isdisjoint(self.places) or not fact.isdisjoint(held.identifiers):
            return False
        swapped = {places[0] for places in swaps(held, said) if self.places.issuperset(places)}
        return bool(swapped) and self.explain(fact - held.clauses_with(swapped))

    def _said_otherwise(self, places: set[int]) -> bool:
        """Whether the owner had another rare word there, as in "my code word is tiger" against "is zebra"."""
        held = self._held
        # The first place is the subject's name, which any verb may follow.
        before = {held.units[place - 1] for place in places if place > 1 and held.is_rare(place)}
        for passage in self._typed:
            own = Reading(passage.units, held.vocabulary)
            for clause in own.clauses:
                for first, second in pairwise(clause):
                    if (
                        own.units[first] in before
                        and own.is_rare(second)
                        and own.units[second] not in held.units
                    ):
                        return True
        return False


def is_common_knowledge(held: Reading, fact: set[int], witnesses: Sequence[Passage]) -> bool:
    """Whether many people typed the fact, down to its last telling detail."""
    weights = {held.units[place]: held.weights[place] for place in fact}
    least = sum(weights.values()) - LEAST_DETAIL
    speakers: set[str] = set()
    for passage in witnesses:
        # The first test is the quick one, and rules out nearly everything.
        if (
            sum(map(weights.__getitem__, weights.keys() & passage.units)) > least
            and held.weight(fact - held.shared_with(passage.content)) < LEAST_DETAIL
        ):
            speakers.add(passage.text.owner)
            if len(speakers) == MANY_PEOPLE:
                return True
    return False
