"""What is known of the two languages before any workspace is seen: stems, and which words are ordinary."""

import re
from importlib.resources import files

RARE = 1.0
FAMILY = 0.7
EVERYDAY = 0.4
COURTESY = 0.1
# A Chinese word is about two characters, and each character is a unit.
HAN_SHARE = 0.5

_INFLECTION = re.compile(r"(?<=[a-z]{2})(?:ies|ied)$|(?<=[a-z]{2}[^sui])s$")
_DERIVATION = re.compile(
    r"(?<=[a-z]{3})(?:ing|ed)$|(?<=[a-z]{4})(?:ation|ion|ment|ic|ly|or|er|ate?|is|[ae]nce|[ae]nt)$"
)
_ENDING = re.compile(r"(?<=[a-z]{3})[ey]$|(?<=[a-z]{2}([b-df-hj-np-tv-z]))\1$")


def _text(name: str) -> str:
    text = (files(__package__) / "words" / f"{name}.txt").read_text(encoding="utf-8")
    return re.sub(r"(?m)^#.*\n", "", text)


def _words(name: str) -> list[str]:
    return _text(name).split()


def _phrases(name: str) -> list[str]:
    return re.split(r", |\n", _text(name).strip())


_BASE_FORMS = {form: entry.split(":")[0] for entry in _words("irregular") for form in entry.split(":")}


def stem(word: str) -> str:
    """Give "collects", "collecting" and "collector" one spelling. It need not be a word."""
    word = _INFLECTION.sub(lambda found: "" if found[0] == "s" else "y", _BASE_FORMS.get(word, word))
    return _ENDING.sub("", _DERIVATION.sub("", _DERIVATION.sub("", word)))


GRAMMAR = frozenset(_words("grammar"))
JOINERS = frozenset(_words("joiners"))
ORDINARY = {
    stem(word): weight
    for name, weight in (("everyday", EVERYDAY), ("courtesy", COURTESY), ("family", FAMILY))
    for word in _words(name)
}
PHRASES = _phrases("phrases")
TERMS = _phrases("terms")
ALTERNATIVES = [paragraph.split() for paragraph in _text("alternatives").split("\n\n")]
