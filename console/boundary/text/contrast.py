"""Tells two facts of the same shape apart, by the value that one has in place of the other's."""

import re
from collections.abc import Iterator
from itertools import groupby, product

from console.boundary.text import phrases
from console.boundary.text.reading import Reading

_YEAR = re.compile(r"(?:19|20)\d\d")


def contradicted(held: Reading, said: Reading, fact: set[int]) -> set[int]:
    """The places of each clause of `fact` that names another value than the likest clause of `said`."""
    places: set[int] = set()
    for clause in held.clauses:
        if units := {held.units[place] for place in fact.intersection(clause)}:
            like = _likest_clause(said, units)
            if _other_listed_value(held, clause, said, like) or _other_number(held, clause, said, like):
                places.update(clause)
    return places


def swaps(held: Reading, said: Reading) -> Iterator[list[int]]:
    """Each run of places where `said` has other words between the same neighbours.

    The start of a clause does not count: that is the subject or the verb, which any rewording changes.
    """
    theirs = {neighbours for _, neighbours in _gaps(said, held)}
    return (places for places, neighbours in _gaps(held, said) if neighbours[0] and neighbours in theirs)


def _likest_clause(text: Reading, units: set[int]) -> range:
    return max(text.clauses, key=lambda clause: text.weight(p for p in clause if text.units[p] in units))


def _gaps(text: Reading, other: Reading) -> Iterator[tuple[list[int], tuple[int, int]]]:
    """Each run of unshared places, with the units before and after it."""
    shared = text.shared_with(other.units)
    for clause in text.clauses:
        for is_shared, run in groupby(clause, shared.__contains__):
            if not is_shared:
                places = list(run)
                yield places, (_unit(text, clause, places[0] - 1), _unit(text, clause, places[-1] + 1))


def _unit(text: Reading, clause: range, place: int) -> int:
    """Beyond the clause there is only its break, which is unit 0."""
    return text.units[place] if place in clause else 0


def _other_listed_value(held: Reading, clause: range, said: Reading, like: range) -> bool:
    """Whether each clause names a weekday, relative or city, say, that the other text has nowhere."""
    ours, theirs = phrases.values(held.spell(clause)), phrases.values(said.spell(like))
    return any(
        ours[kind].isdisjoint(phrases.values(said.spell(range(len(said.units))))[kind])
        and theirs[kind].isdisjoint(phrases.values(held.spell(range(len(held.units))))[kind])
        for kind in ours.keys() & theirs.keys()
    )


def _other_number(held: Reading, clause: range, said: Reading, like: range) -> bool:
    """Whether the clauses have different numbers beside the same word. A year may stand for an age."""
    ours, theirs = _numbers(held, clause), _numbers(said, like)
    for place, other in product(_unmatched(ours, theirs), _unmatched(theirs, ours)):
        if bool(_YEAR.fullmatch(ours[place])) == bool(_YEAR.fullmatch(theirs[other])) and any(
            0 != _unit(held, clause, place + step) == _unit(said, like, other + step) for step in (-1, 1)
        ):
            return True
    return False


def _numbers(text: Reading, clause: range) -> dict[int, str]:
    return {place: word for place, word in zip(clause, text.spell(clause), strict=True) if word[0].isdigit()}


def _unmatched(ours: dict[int, str], theirs: dict[int, str]) -> Iterator[int]:
    """Only the leading digits are compared, as "8500" may have been typed "八千五"."""
    others = [number.replace(".", "").strip("0") for number in theirs.values()]
    for place, number in ours.items():
        digits = number.replace(".", "").strip("0")
        if not any(digits.startswith(other) or other.startswith(digits) for other in others):
            yield place
