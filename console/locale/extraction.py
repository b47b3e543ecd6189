"""Finds every message that the console looks up. Needs Babel, which only a checkout has."""

import ast
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from babel.messages.extract import DEFAULT_KEYWORDS, extract
from django.utils.translation import templatize

from guard.custody.protocol import MESSAGES as KEEPERS_MESSAGES

_CALLS = ("gettext", "ngettext", "pgettext", "npgettext")
_KEYWORDS = {
    **{call + suffix: DEFAULT_KEYWORDS[call] for call in _CALLS for suffix in ("", "_lazy")},
    "_": None,
    "gettext_noop": None,
}


@dataclass(frozen=True)
class Use:
    file: str
    context: str | None
    # A pair is a singular and its plural.
    text: str | tuple[str, ...]


def find_uses(root: Path) -> Iterator[Use]:
    for file in sorted(root.glob("console/**/*.py")):
        if "migrations" not in file.parts:
            source = file.read_text(encoding="utf-8")
            yield from _uses(file.relative_to(root), "\n".join([source, *_in_f_strings(source)]))
    for file in sorted(root.glob("templates/**/*.*")):
        calls = templatize(file.read_text(encoding="utf-8"), origin=str(file))
        # What is left of the page keeps its indentation, which Python's tokenizer would refuse.
        yield from _uses(file.relative_to(root), re.sub(r"(?m)^[ \t]+", "", calls))
    # The guard has no gettext, so the console looks the keeper's sentences up by their text.
    for text in KEEPERS_MESSAGES.values():
        yield Use("guard/custody/protocol.py", None, text)


def _in_f_strings(source: str) -> list[str]:
    """To Python 3.11's tokenizer, and so to Babel, an f-string is one string."""
    nodes = ast.walk(ast.parse(source))
    return [ast.unparse(node.value) for node in nodes if isinstance(node, ast.FormattedValue)]


def _uses(file: Path, source: str) -> Iterator[Use]:
    for _line, text, _comments, context in extract("python", io.BytesIO(source.encode()), _KEYWORDS):
        yield Use(file.as_posix(), context, text)
