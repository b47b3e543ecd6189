"""Says how likely two passages are to agree by chance, given how this workspace writes."""

from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from math import comb, inf, log2

from console.boundary.text.passages import Passage
from console.boundary.text.reading import Reading

MANY_PEOPLE = 4
# A match must be this many bits less likely than the best that chance would offer.
_MARGIN = 12
# A unit seen once counts as if this much other text had been seen, so that nothing looks frequent in a
# tiny workspace. The allowance fades as the unit's count grows.
_UNSEEN_UNITS = 20_000
_SAMPLED_UNITS = 300_000
# Likewise, a pair seen a handful of times does not yet make its second half certain.
_UNSEEN_PAIRS = 32

Owners = Collection[Sequence[Passage]]


def beyond_chance(passages: int) -> float:
    """The bits of surprise that a match needs when it is the best of so many passages."""
    return log2(passages + 1) + _MARGIN


def leeway(held: Reading, fact: set[int]) -> float:
    """The bits that a partial match forfeits, as any other part of the same clauses would have done."""
    # The first place is the subject's name, which no message was expected to share.
    clauses = (range(max(clause.start, 1), clause.stop) for clause in held.clauses)
    return sum(log2(comb(len(clause), len(fact.intersection(clause)))) for clause in clauses)


class Chance:
    def __init__(self, owners: Owners, vocabulary_size: int) -> None:
        self._rarity = _rarity(owners, vocabulary_size)
        self._habits = _habits(owners)

    def at_most(self, held: Reading, overlap: set[int]) -> float:
        """A quick ceiling on `surprise` for a passage that has these units of `held`."""
        if any(held.units[place] in overlap for place in held.identifiers):
            return inf
        return sum(map(self._rarity.__getitem__, overlap))

    def surprise(self, held: Reading, places: set[int], said: Sequence[int]) -> float:
        """How unlikely it is, in bits, that `said` has these places of `held`."""
        if not places.isdisjoint(held.identifiers):
            return inf
        pairs, anywhere = set(pairwise(said)), log2(len(said) or 1)
        bits: dict[int | tuple[int, int], float] = {}
        for place in sorted(places):
            unit = held.units[place]
            pair = held.units[place - 1], unit
            if place - 1 in places and pair in pairs:
                bits[pair] = self._habits.get(pair, self._rarity[unit])
            else:
                bits[unit] = max(self._rarity[unit] - anywhere, 0)
        return sum(bits.values())


def _rarity(owners: Owners, vocabulary_size: int) -> Sequence[float]:
    """The bits in each unit. Its heaviest user is left out: a secret is no less one for being dwelt on."""
    total, most = [0] * vocabulary_size, [0] * vocabulary_size
    for passages in owners:
        counts: Counter[int] = Counter()
        for passage in passages:
            counts.update(passage.units)
        for unit, count in counts.items():
            total[unit] += count
            most[unit] = max(most[unit], count)
    size = sum(total)
    others = (uses - top + 1 for uses, top in zip(total, most, strict=True))
    return array("d", (log2((size + _UNSEEN_UNITS / uses) / uses) for uses in others))


def _habits(owners: Owners) -> dict[tuple[int, int], float]:
    """For pairs that many people use, the bits in the second unit once the first is known.

    This is how the halves of a Chinese word or a set phrase come to count once. Such pairs are frequent, so a
    sample finds them.
    """
    step = sum(len(passage.units) for passages in owners for passage in passages) // _SAMPLED_UNITS + 1
    units: Counter[int] = Counter()
    pairs: Counter[tuple[int, int]] = Counter()
    users: Counter[tuple[int, int]] = Counter()
    for passages in owners:
        sample = [passage.content for passage in passages[::step]]
        used = [pair for content in sample for pair in pairwise(content)]
        units.update(unit for content in sample for unit in content)
        pairs.update(used)
        users.update(set(used))
    habits = (pair for pair, people in users.items() if people >= MANY_PEOPLE)
    return {pair: log2((units[pair[0]] + _UNSEEN_PAIRS) / pairs[pair]) for pair in habits}
