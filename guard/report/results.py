"""The parts of a verification. Needs no SDK, so that an SDK which does not load can be reported too."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata

from guard.report.events import MAX_SENTENCE, Check, Status


def passed(name: str, rule: int, detail: str, status: Status = Status.PASS) -> Check:
    return Check(name=name, rule=rule, status=status, detail=_fit(detail))


def failed(name: str, rule: int, detail: str, fix: str, status: Status = Status.FAIL) -> Check:
    return Check(name=name, rule=rule, status=status, detail=_fit(detail), fix=_fit(fix))


def _fit(sentence: str) -> str:
    return "".join(c if c.isprintable() else " " for c in sentence[:MAX_SENTENCE])


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name, distribution in (
        ("peerwall", "peerwall"),
        ("honcho_ai", "honcho-ai"),
        ("hermes", "hermes-agent"),
    ):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(distribution)
    return found
