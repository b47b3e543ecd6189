"""What is known of the two languages before any workspace is seen: stems, and which words are ordinary."""

import re
from importlib.resources import files

RARE = 1.0
EVERYDAY = 0.4
COURTESY = 0.1
# A Chinese word is about two characters, and each character is a unit.
HAN_SHARE = 0.5

_INFLECTION = re.compile(r"(?<=[a-z]{2})(?:ies|ied)$|(?<=[a-z]{2}[^sui])s$")
_DERIVATION = re.compile(r"(?<=[a-z]{3})(?:ing|ed)$|(?<=[a-z]{4})(?:ation|ion|ment|ic|ly|or|er|ate)$")
_ENDING = re.compile(r"(?<=[a-z]{3})[ey]$|(?<=[a-z]{2}([b-df-hj-np-tv-z]))\1$")


def stem(word: str) -> str:
    """Give "collects", "collecting" and "collector" one spelling. It need not be a word."""
    word = _INFLECTION.sub(lambda found: "" if found[0] == "s" else "y", word)
    return _ENDING.sub("", _DERIVATION.sub("", _DERIVATION.sub("", word)))


def _words(name: str) -> frozenset[str]:
    lines = (files(__package__) / "words" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())


GRAMMAR = _words("grammar")
JOINERS = _words("joiners")
ORDINARY = {stem(word): EVERYDAY for word in _words("everyday")} | {
    stem(word): COURTESY for word in _words("courtesy")
}
