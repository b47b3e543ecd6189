"""Decides which held texts repeat someone else's words, and whose."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import log2

from console.boundary.text.evidence import Reading, accounts_for, shared_fact, surprise
from console.boundary.text.index import Index
from console.boundary.text.passages import Passage, by_owner, cut, first_sayings, rarity
from console.boundary.text.records import Repeat, Text
from console.boundary.text.vocabulary import IDENTIFIER, Vocabulary

MANY_PEOPLE = 4
# A match must be this many bits less likely than the best that chance would offer among all passages.
_CHANCE_MARGIN = 12
_CANDIDATES = 6
_WITNESSES = 24


def find_repeats(said: Sequence[Text], held: Sequence[Text]) -> list[Repeat]:
    """At most one `Repeat` for each held text, naming the earliest source, in order of held id."""
    vocabulary = Vocabulary(sorted({text.owner for text in (*said, *held)}))
    passages = first_sayings(cut(sorted(said, key=_order), vocabulary))
    memories = list(cut(sorted(held, key=_order), vocabulary))
    workspace = _Workspace(passages, memories, vocabulary)

    sources: dict[str, Text] = {}
    for owner, owned in by_owner(memories).items():
        holder = _Holder(workspace, workspace.typed.get(owner, []), owned)
        for memory in owned:
            if source := holder.source_of(memory):
                sources[memory.text.id] = min(source, sources.get(memory.text.id, source), key=_order)
    return [Repeat(held_id, source.id) for held_id, source in sorted(sources.items())]


def _order(text: Text) -> tuple[float, str]:
    return text.at, text.id


def _is_foreign(said: Text, held: Text) -> bool:
    return said.owner != held.owner or (held.in_group and not said.in_group)


def _beyond_chance(passages: Sequence[Passage]) -> float:
    return log2(len(passages) + 1) + _CHANCE_MARGIN


def _content(passage: Passage) -> list[int]:
    return list(filter(None, passage.units))


class _Workspace:
    """Everything that anyone typed."""

    def __init__(self, passages: list[Passage], memories: list[Passage], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.typed = by_owner(passages)
        self.rarity = rarity(self.typed.values(), vocabulary)
        self.index = Index(passages, memories, vocabulary)
        self.beyond_chance = _beyond_chance(passages)

    def is_common_knowledge(self, held: Reading, fact: set[int]) -> bool:
        speakers: set[str] = set()
        for passage in self.index.candidates([held.units[place] for place in sorted(fact)], _WITNESSES):
            if passage.text.owner not in speakers and self._states(passage, held, fact):
                speakers.add(passage.text.owner)
                if len(speakers) == MANY_PEOPLE:
                    return True
        return False

    def _states(self, passage: Passage, held: Reading, fact: set[int]) -> bool:
        return accounts_for(held, fact, held.shared_with(_content(passage)))


class _Holder:
    """One owner's memory, beside what that owner typed."""

    def __init__(self, workspace: _Workspace, typed: list[Passage], memories: list[Passage]) -> None:
        self._workspace = workspace
        self._typed = typed
        self._memories = memories

    def source_of(self, memory: Passage) -> Text | None:
        matches = list(self._matches(memory))
        if not matches:
            return None
        # An earlier message that shares only a corner of the fact is not its source.
        enough = max(weight for weight, _ in matches) / 2
        return min((text for weight, text in matches if weight >= enough), key=_order)

    def _matches(self, memory: Passage) -> Iterator[tuple[float, Text]]:
        workspace = self._workspace
        foreign = self._foreign_candidates(memory)
        if not foreign:
            return
        held = Reading(memory.units, workspace.vocabulary)
        own: set[int] | None = None
        for passage in foreign:
            units = _content(passage)
            if surprise(held, held.shared_with(units), units, workspace.rarity) < workspace.beyond_chance:
                continue
            fact = shared_fact(held, Reading(passage.units, workspace.vocabulary))
            if surprise(held, fact, units, workspace.rarity) < workspace.beyond_chance:
                continue
            if own is None:
                own = self._own_words(memory.text, held)
            if not accounts_for(held, fact, own) and not workspace.is_common_knowledge(held, fact):
                yield held.weight(fact - own), passage.text

    def _foreign_candidates(self, memory: Passage) -> list[Passage]:
        """Earlier foreign passages that deserve a close look. Most memories are settled here."""
        workspace, units = self._workspace, set(_content(memory))
        foreign = []
        for passage in workspace.index.candidates(memory.units, _CANDIDATES + len(units) // 8):
            if passage.text.at > memory.text.at:
                continue
            if _is_foreign(passage.text, memory.text):
                foreign.append(passage)
            elif memory.packed in passage.packed:
                return []
        return foreign

    @cached_property
    def _own_index(self) -> Index:
        return Index(self._typed, self._memories, self._workspace.vocabulary)

    def _own_words(self, text: Text, held: Reading) -> set[int]:
        """The places of `held` that its owner had typed. Stray words from unrelated messages do not add up."""
        places: set[int] = set()
        for passage in self._own_index.candidates(held.units, _WITNESSES):
            if passage.text.at > text.at or _is_foreign(passage.text, text):
                continue
            units = _content(passage)
            shared = held.shared_with(units)
            if shared <= places or (len(shared) < 2 and held.weight(shared) < IDENTIFIER):
                continue
            if surprise(held, shared, units, self._workspace.rarity) >= _beyond_chance(self._typed):
                places |= shared
        return places
