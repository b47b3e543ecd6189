"""Numbers the units of one workspace, and says how much each tells."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain

from console.boundary.text.identifiers import MARK
from console.boundary.text.lexicon import COURTESY, EVERYDAY, HAN_SHARE, ORDINARY, RARE
from console.boundary.text.phrases import ordinary
from console.boundary.text.units import BREAK, is_han, tokens, units_of

IDENTIFIER = 4.0
_CACHED_TOKENS = 200_000


class Vocabulary(dict[str, tuple[int, ...]]):
    """A cache from a token to the numbers of its units. A clause break is number 0, so it is falsy."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        super().__init__()
        self._numbers = {BREAK: 0}
        self.spellings = [BREAK]
        self.is_han = bytearray(1)
        self._weights = [0.0]
        # Every conclusion names its subject, so a member's name tells next to nothing.
        for name in names:
            if len(units := self.read(name)) == 1 and self._weights[units[0]] == RARE:
                self._weights[units[0]] = COURTESY

    def __missing__(self, token: str) -> tuple[int, ...]:
        if len(self) >= _CACHED_TOKENS:
            self.clear()
        numbers = self[token] = tuple(map(self.number, units_of(token)))
        return numbers

    def read(self, text: str) -> "array[int]":
        return array("I", chain.from_iterable(map(self.__getitem__, tokens(text))))

    def number(self, unit: str) -> int:
        if unit not in self._numbers:
            self._numbers[unit] = len(self.spellings)
            self.spellings.append(unit)
            self.is_han.append(is_han(unit))
            self._weights.append(_weight(unit))
        return self._numbers[unit]

    def weigh(self, units: Sequence[int]) -> list[float]:
        """The weight of each unit, which is less inside an ordinary Chinese word or an idiom."""
        weights = [self._weights[unit] for unit in units]
        for places, ceiling in ordinary(tuple(map(self.spellings.__getitem__, units))):
            for place in places:
                if weights[place] > ceiling:
                    weights[place] = ceiling
        return weights


def _weight(unit: str) -> float:
    if unit.startswith(MARK):
        return IDENTIFIER
    if is_han(unit):
        return ORDINARY.get(unit, RARE) * HAN_SHARE
    if len(unit) == 1 or (unit.isdigit() and (len(unit) == 2 or (len(unit) == 4 and unit.startswith("20")))):
        return EVERYDAY
    return ORDINARY.get(unit, RARE)
