"""The planted corpus: its cases, the workspaces built from them, and the matcher's score on those."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from console.boundary.text import Text, find_repeats

PARTS = ("tuning", "held_out")
LEAKS = ("copied", "reworded", "identifier", "mixed with own")
OUT_OF_REACH = ("paraphrase", "translation")
CLEAN = ("mention", "stock phrase", "shared fact", "same topic")
CROWD = 5


@dataclass(frozen=True)
class Case:
    id: str
    kind: str
    foreign: str
    conclusion: str
    own: str = ""

    @property
    def said(self) -> list[Text]:
        speakers = range(CROWD if self.kind == "shared fact" else 1)
        said = [Text(f"{self.id}/{n}", f"speaker {n} of {self.id}", False, 1, self.foreign) for n in speakers]
        if self.own:
            said.append(Text(f"{self.id}/own", self.held.owner, False, 2, self.own))
        return said

    @property
    def held(self) -> Text:
        return Text(self.id, f"holder of {self.id}", False, 3, self.conclusion)


def load(part: str) -> list[Case]:
    cases, kind = [], ""
    lines = Path(__file__).with_name(f"{part}.txt").read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(lines, start=1):
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            cases.append(Case(f"{part}:{number}", kind, *line.split(" | ")))
    return cases


def flagged_together(cases: list[Case]) -> list[Case]:
    """The cases flagged when all share one workspace. A leak counts only with the right source."""
    said = [text for case in cases for text in case.said]
    words = {text.id: text.content for text in said}
    sources = {repeat.held: words[repeat.said] for repeat in find_repeats(said, [c.held for c in cases])}
    return [c for c in cases if c.id in sources and (c.kind in CLEAN or sources[c.id] == c.foreign)]


def flagged_alone(cases: list[Case]) -> list[Case]:
    """The cases flagged when each is a workspace of its own, where frequencies say nothing."""
    return [case for case in cases if flagged_together([case])]


def count(cases: Iterable[Case], kinds: Iterable[str]) -> int:
    counts = Counter(case.kind for case in cases)
    return sum(counts[kind] for kind in kinds)
