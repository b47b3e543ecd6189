"""Finds listed runs of units in a passage: idioms, set terms, and values that exclude each other."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from console.boundary.text.lexicon import ALTERNATIVES, COURTESY, HAN_SHARE, ORDINARY, PHRASES, TERMS
from console.boundary.text.units import is_han, tokens, units_of

Run = tuple[str, ...]


def _run(phrase: str) -> Run:
    return tuple(unit for token in tokens(phrase) for unit in units_of(token) if unit)


def _ceilings() -> Iterator[tuple[Run, float]]:
    """Each ordinary run, with the most that a unit in it may weigh."""
    for word, weight in ORDINARY.items():
        if is_han(word):
            yield _run(word), weight * HAN_SHARE
    for run in map(_run, PHRASES):
        yield run, COURTESY * (HAN_SHARE if any(map(is_han, run)) else 1)


class _Runs:
    """Runs of two units or more, filed under their first two."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._by_opening: dict[Run, list[Run]] = {}
        for run in runs:
            self._by_opening.setdefault(run[:2], []).append(run)

    def found_in(self, spellings: Run) -> Iterator[tuple[Run, range]]:
        for start, runs in enumerate(map(self._by_opening.get, pairwise(spellings))):
            for run in runs or ():
                if spellings[start : start + len(run)] == run:
                    yield run, range(start, start + len(run))


_CEILINGS = dict(_ceilings())
_ORDINARY = _Runs(_CEILINGS)
_TERMS = _Runs(map(_run, TERMS))
_VALUES = {
    _run(spelling): (kind, value)
    for kind, values in enumerate(ALTERNATIVES)
    for value in values
    for spelling in value.split(":")
}


def ordinary(spellings: Run) -> Iterator[tuple[range, float]]:
    """The places of each ordinary Chinese word and each idiom, and the most that each place may weigh."""
    return ((places, _CEILINGS[run]) for run, places in _ORDINARY.found_in(spellings))


def terms(spellings: Run) -> set[int]:
    """The places that are part of a set term."""
    return {place for _, places in _TERMS.found_in(spellings) for place in places}


def values(spellings: Run) -> dict[int, set[str]]:
    """The weekdays, relatives, cities and so on that are named, by kind."""
    named: dict[int, set[str]] = {}
    for kind, value in filter(None, map(_VALUES.get, (*zip(spellings), *pairwise(spellings)))):
        named.setdefault(kind, set()).add(value)
    return named
