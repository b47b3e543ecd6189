"""Cuts text into units: word stems, Chinese characters, numbers, identifiers and clause breaks."""

import re
from collections.abc import Iterator

from console.boundary.text import identifiers
from console.boundary.text.folding import fold, origins
from console.boundary.text.lexicon import GRAMMAR, JOINERS, stem

BREAK = ""

_HAN = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_HAN_WORDS = sorted(
    (word for word in GRAMMAR | JOINERS if len(word) > 1 and not word.isascii()),
    key=lambda word: (-len(word), word),
)
_HAN_WORD_STARTS = "".join(sorted({word[0] for word in _HAN_WORDS}))
_NUMERALS = "零〇一幺二两三四五六七八九十壹贰叁肆伍陆柒捌玖"

# The first pattern that fits wins.
_PATTERNS = {
    "framing": (
        r"^(?:(?:attribute|identity|relationship|instruction|preference|trait): ?)?\S{1,200} said:"
        r"|^(?:attribute|identity|relationship|instruction|preference|trait):"
        r"|(?:[a-z]{1,12}-){0,2}(?:o[unc]_[0-9a-z]{6,64}|[a-z0-9_]{1,64}+-via-)[a-z0-9_-]{0,100}"
        r"|@_user_\d+|https?://(?:www\.)?|n?'(?:s|t|m|re|ve|ll|d)(?![a-z])"
    ),
    "email": identifiers.EMAIL,
    "date": identifiers.DATE,
    "number": identifiers.NUMBER,
    "spelled": identifiers.SPELLED_NUMBER,
    "prefix": identifiers.PREFIX,
    "code": identifiers.CODE,
    "amount": r"\d{1,3}(?:,\d{3}){1,5}(?!\d)|\d{1,40}(?:\.\d{1,6})?(?:st|nd|rd|th|k(?![a-z]))?",
    "count": r"[二三四五六七八九]?十[一二三四五六七八九]?",
    "word": rf"[a-z]{{2,8}}n't|{'|'.join(_HAN_WORDS)}|[{_HAN}〇]|[^\W_{_HAN}]{{1,64}}",
    "stop": r"[.,;:!?\n。、]",
}
# Nearly every token is a plain word or character, which this spares the trial of every other pattern.
_PLAIN = (
    rf"(?![{_HAN_WORD_STARTS}{_NUMERALS}])[{_HAN}]"
    rf"|(?<!^)(?!(?:{'|'.join(identifiers.DIGIT_WORDS)})\b)[a-z]++(?=[ ,](?![@\[(]|at \S+ dot )|\.?$|\. )"
)
_TOKEN = re.compile(rf"(?=[^ ])(?:{'|'.join([_PLAIN, *_PATTERNS.values()])})")
_KIND = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_IS_HAN = re.compile(f"[{_HAN}]")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(fold(text))


def located_units(text: str) -> Iterator[tuple[str, int, int]]:
    """Each unit with its start and end in `text`."""
    offsets = origins(text)
    for found in _TOKEN.finditer(fold(text)):
        for unit in units_of(found[0]):
            yield unit, offsets[found.start()], offsets[found.end() - 1] + 1


def is_han(unit: str) -> bool:
    return _IS_HAN.match(unit) is not None


def units_of(token: str) -> list[str]:
    found = _KIND.fullmatch(token)
    match found.lastgroup if found else "word":
        case "framing":
            return []
        case "stop":
            return [BREAK]
        case "email":
            return [identifiers.email(token)]
        case "date":
            return [str(int(part)) for part in re.findall(r"\d+", token)]
        case "number":
            return identifiers.number(token)
        case "spelled":
            return identifiers.spelled_number(token)
        case "code":
            return [identifiers.code(token)]
        case "amount":
            return [re.sub("[a-z,]", "", token.replace("k", "000"))]
        case "count":
            tens, ones = token.translate(identifiers.FROM_HAN).split("十")
            return [(tens or "1") + (ones or "0")]
        case _:
            return _word(token)


def _word(word: str) -> list[str]:
    if word in JOINERS:
        return [BREAK]
    if word in GRAMMAR or word.endswith("n't"):
        return []
    return [identifiers.DIGIT_WORDS.get(word) or stem(word.translate(identifiers.FROM_HAN))]
