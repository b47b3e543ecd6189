"""One passage, ready to be compared. Places are positions among its units."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from console.boundary.text.lexicon import HAN_SHARE, RARE
from console.boundary.text.vocabulary import IDENTIFIER, Vocabulary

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

    def clauses_with(self, places: set[int]) -> set[int]:
        return {place for clause in self.clauses if not places.isdisjoint(clause) for place in clause}

    def spell(self, places: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.vocabulary.spellings[self.units[place]] for place in places)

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
