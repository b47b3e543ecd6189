"""`make messages`: brings django.po in line with the source, compiles it, and says what is left to do."""

import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from console.locale.extraction import find_uses

PO = Path("console/locale/zh_Hans/LC_MESSAGES/django.po")
MO = PO.with_suffix(".mo")
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-#0+]*\d*(?:\.\d+)?[a-z]|\{\w*\}")
_MARKUP = re.compile(r"`[^`]*`|<code>.*?</code>|<[^>]*>|&#?\w+;")


class _Catalogue(Catalog):
    """With a fixed header, so that the same messages always give the same files."""

    @property
    def mime_headers(self) -> list[tuple[str, str]]:
        return [
            ("Language", "zh_Hans"),
            ("Plural-Forms", "nplurals=1; plural=0;"),
            ("MIME-Version", "1.0"),
            ("Content-Type", "text/plain; charset=utf-8"),
            ("Content-Transfer-Encoding", "8bit"),
        ]

    @mime_headers.setter
    def mime_headers(self, headers: object) -> None:
        raise AttributeError("The header is fixed.")


def read(root: Path) -> Catalog:
    with (root / PO).open("rb") as file:
        return read_po(file, abort_invalid=True)


def merged(root: Path, old: Catalog) -> Catalog:
    """The source's messages, each with the translation and the comments that it had."""
    header = "# Peerwall's console in Simplified Chinese. See docs/translation.md."
    new = _Catalogue(locale="zh_Hans", header_comment=header, fuzzy=False)
    for use in find_uses(root):
        new.add(use.text, context=use.context, locations=[(use.file, 0)])
    for message in _messages(new):
        before = old.get(message.id, message.context) or Message(message.id)
        text = "" if before.fuzzy else _translation(before)
        message.string = (text,) if message.pluralizable else text
        message.user_comments = before.user_comments
    return new


def problems(root: Path) -> Iterator[str]:
    old = read(root)
    new = merged(root, old)
    for message in _messages(new):
        before = old.get(message.id, message.context)
        if before is None or before.pluralizable != message.pluralizable:
            yield f"Missing: {_named(message)}"
        elif fault := _fault(message, before):
            yield f"{fault}: {_named(message)}"
    for message in (*_messages(old), *old.obsolete.values()):
        if new.get(message.id, message.context) is None:
            yield f"Obsolete: {_named(message)}"
    if not (root / MO).exists() or (root / MO).read_bytes() != _compiled(new):
        yield f"Out of date: {MO}"


def save(root: Path, catalogue: Catalog) -> None:
    text = io.BytesIO()
    write_po(text, catalogue, width=0, include_lineno=False)
    (root / PO).write_bytes(text.getvalue().rstrip() + b"\n")
    (root / MO).write_bytes(_compiled(catalogue))


def _compiled(catalogue: Catalog) -> bytes:
    compiled = io.BytesIO()
    write_mo(compiled, catalogue)
    return compiled.getvalue()


def _fault(message: Message, entry: Message) -> str | None:
    source, translation = _source(message), _translation(entry)
    if entry.fuzzy:
        return "Fuzzy"
    if not translation:
        return "Empty"
    if _placeholders(translation) != _placeholders(source):
        return "Placeholders differ"
    if Counter(_MARKUP.findall(translation)) != Counter(_MARKUP.findall(source)):
        return "Markup differs"
    # Django does not escape a template's own messages, and some stand in an attribute.
    if any(translation.count(sign) > source.count(sign) for sign in '"<>'):
        return "Markup differs"
    return None


def _placeholders(text: str) -> tuple[set[str], list[str], int]:
    """Named ones may move or repeat, the others may not, and a stray % breaks the formatting."""
    text = text.replace("%%", "")
    found = _PLACEHOLDER.findall(text)
    unnamed = [each for each in found if each == "{}" or not each.startswith(("%(", "{"))]
    return set(found), unnamed, _PLACEHOLDER.sub("", text).count("%")


def _messages(catalogue: Catalog) -> list[Message]:
    return [message for message in catalogue if message.id]


def _source(message: Message) -> str:
    """Chinese has one form for any number, so it answers to the plural."""
    return message.id if isinstance(message.id, str) else message.id[-1]


def _translation(message: Message) -> str:
    return message.string if isinstance(message.string, str) else "".join(message.string or ())


def _named(message: Message) -> str:
    return repr(_source(message)) + "".join(f" in {file}" for file, _line in message.locations[:1])


def update(root: Path) -> list[str]:
    save(root, merged(root, read(root)))
    return list(problems(root))


if __name__ == "__main__":
    sys.exit("\n".join(update(Path(__file__).parents[2])) or None)
