"""Compares one held passage with one said passage."""

from collections.abc import Iterable, Iterator

from console.boundary.text.contrast import contradicted
from console.boundary.text.lexicon import HAN_SHARE, RARE
from console.boundary.text.phrases import terms
from console.boundary.text.reading import Reading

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
    fact = (fact - contradicted(held, said, fact)) | identifiers

    is_all_said = len(in_said) == len(said.units)
    if fact and not is_all_said and _is_only_a_topic(held, fact):
        return set()
    weight = held.weight(fact)
    if weight >= _LONG_STRETCH:
        return fact
    # Less will do when it is all that the speaker said, and all that the clause holds.
    is_whole = is_all_said and fact == covered
    least, least_rare = (_LEAST_WHOLE_FACT, RARE * HAN_SHARE) if is_whole else (LEAST_FACT, RARE)
    return fact if weight >= least and held.weight(filter(held.is_rare, fact)) >= least_rare else set()


def _is_only_a_topic(held: Reading, fact: set[int]) -> bool:
    """Whether `fact` is a set term, such as "health insurance", with no telling word about it."""
    rest = fact - terms(held.spell(range(len(held.units))))
    return rest != fact and held.weight(rest) < LEAST_DETAIL and not any(map(held.is_rare, rest))


def _covered_clauses(
    text: Reading, shared: set[int], share: float, subject: int | None = None
) -> Iterator[int]:
    """The shared places of each clause that is at least `share` shared."""
    for clause in text.clauses:
        if found := shared.intersection(clause):
            lacking = text.weight(place for place in clause if place not in found and place != subject)
            if text.weight(found) * (1 - share) >= lacking * share:
                yield from found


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
