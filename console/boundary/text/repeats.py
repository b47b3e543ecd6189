"""Decides which held texts repeat someone else's words, and whose."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from console.boundary.text.chance import Chance, beyond_chance, leeway
from console.boundary.text.evidence import LEAST_DETAIL, shared_fact
from console.boundary.text.excuses import OwnWords, is_common_knowledge
from console.boundary.text.index import Index
from console.boundary.text.passages import Passage, by_owner, cut, first_sayings
from console.boundary.text.reading import Reading
from console.boundary.text.records import Repeat, Text
from console.boundary.text.vocabulary import Vocabulary

# These bound the work for one held passage, however many messages resemble it.
_CANDIDATES = 24
_CLOSE_LOOKS = 5
_REMEMBERED_FACTS = 20_000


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


def _is_own(said: Text, held: Text) -> bool:
    return said.at <= held.at and not _is_foreign(said, held)


class _Workspace:
    """Everything that anyone typed."""

    def __init__(self, passages: list[Passage], memories: list[Passage], vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.typed = by_owner(passages)
        self.chance = Chance(self.typed.values(), len(vocabulary.spellings))
        self.needed = beyond_chance(len(passages))
        self.index = Index(passages, memories, vocabulary)
        self._is_common: dict[tuple[tuple[int, float], ...], bool] = {}

    def is_common(self, held: Reading, fact: set[int]) -> bool:
        key = tuple((held.units[place], held.weights[place]) for place in sorted(fact))
        if key not in self._is_common:
            if len(self._is_common) >= _REMEMBERED_FACTS:
                self._is_common.clear()
            witnesses = self.index.candidates([unit for unit, _ in key], _CANDIDATES, popular=True)
            self._is_common[key] = is_common_knowledge(held, fact, witnesses)
        return self._is_common[key]


class _Holder:
    """One owner's memory, beside what that owner typed."""

    def __init__(self, workspace: _Workspace, typed: list[Passage], memories: list[Passage]) -> None:
        self._workspace = workspace
        self._typed = typed
        self._memories = memories

    def source_of(self, memory: Passage) -> Text | None:
        candidates = self._workspace.index.candidates(memory.units, _CANDIDATES)
        own = [passage for passage in candidates if _is_own(passage.text, memory.text)]
        if any(memory.packed in passage.packed for passage in own):
            return None
        matches = list(self._matches(memory, candidates, own)) if len(own) < len(candidates) else []
        if not matches:
            return None
        # An earlier message that shares only a corner of the fact is not its source.
        enough = max(weight for weight, _ in matches) / 2
        return min((text for weight, text in matches if weight >= enough), key=_order)

    def _matches(
        self, memory: Passage, candidates: list[Passage], own_candidates: list[Passage]
    ) -> Iterator[tuple[float, Text]]:
        """Each foreign message with a fact that nothing excuses, and the weight of that fact."""
        workspace, chance, text = self._workspace, self._workspace.chance, memory.text
        held = Reading(memory.units, workspace.vocabulary)
        own = OwnWords(held, chance, len(self._typed))
        own.add(own_candidates[:1])
        if held.weight(set(range(len(held.units))) - own.places) < LEAST_DETAIL:
            return
        common: set[int] = set()
        searched_own = False
        for passage in self._foreign(text, held, candidates, own.places, common):
            content = passage.content
            if chance.surprise(held, held.shared_with(content), content) < workspace.needed:
                continue
            said = Reading(passage.units, workspace.vocabulary)
            fact = shared_fact(held, said)
            if chance.surprise(held, fact, content) < workspace.needed + leeway(held, fact):
                continue
            if own.explain(fact):
                continue
            if workspace.is_common(held, fact):
                common |= fact
                continue
            if not searched_own:
                typed = self._own_index.candidates(held.units, _CANDIDATES)
                own.add(passage for passage in typed if _is_own(passage.text, text))
                searched_own = True
            if not own.explain(fact) and not own.fit_better(fact, said):
                yield held.weight(fact - own.places), passage.text

    def _foreign(
        self, text: Text, held: Reading, candidates: list[Passage], own: set[int], common: set[int]
    ) -> Iterator[Passage]:
        """Earlier foreign passages that may add to `own` and `common`, which grow as the caller reads."""
        workspace, units = self._workspace, set(held.units)
        # An identifier is a single key, which passages that share many plain words would outvote.
        identifiers = [held.units[place] for place in held.identifiers]
        exact = [found for unit in identifiers for found in workspace.index.candidates([unit], _CLOSE_LOOKS)]
        looks = _CLOSE_LOOKS + len(exact) + len(units) // 16
        for passage in exact + candidates:
            if passage.text.at > text.at or not _is_foreign(passage.text, text):
                continue
            overlap = units.intersection(passage.units)
            if workspace.chance.at_most(held, overlap) < workspace.needed:
                continue
            if overlap <= {held.units[place] for place in own | common}:
                continue
            yield passage
            looks -= 1
            if not looks:
                return

    @cached_property
    def _own_index(self) -> Index:
        """The shared index keeps only a few passages for each key, and an excuse must not be crowded out."""
        return Index(self._typed, self._memories, self._workspace.vocabulary)
