"""Users' names as text on a plot: on one line, short enough to fit, and still told apart."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import commonprefix

# Vega looks values up in plain objects, which have these members. It does not draw the space that we add to them.
_JAVASCRIPT_KNOWS = re.compile(
    r"constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|__\w+__|if"
)
_NOT_IN_XML = re.compile(r"[\x00-\x1f\x7f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_LINEAGE = re.compile(r";[^;]*;|[;|] ?[a-z]__")
_EMPTY_RANK = re.compile(r"([a-zA-Z]?__)?|NA|unclassified")
CONTEXT = 6  # The most shared characters that are kept beside a difference, to complete its word.


def shown(name: str, length: int = 60) -> str:
    """Give a name as it is drawn, in about `length` characters."""
    return distinct([name], length)[0]


def distinct(names: Sequence[str], length: int) -> list[str]:
    """Shorten names to about `length` characters, so that those that differ still do."""
    unique = list(dict.fromkeys(names))
    texts = _told_apart([_NOT_IN_XML.sub(" ", name).strip() for name in unique], length)
    drawn, seen = {}, Counter[str]()
    for name, text in zip(unique, texts, strict=True):
        seen[text] += 1
        numbered = f"{text} #{seen[text]}" if seen[text] > 1 else text
        drawn[name] = f"{text} " if _JAVASCRIPT_KNOWS.fullmatch(numbered) else numbered
    return [drawn[name] for name in names]


def _told_apart(names: list[str], length: int, rounds: int = 4) -> list[str]:
    """Cut each name. Those that then read alike are cut again, without the start and the end that they share."""
    texts = [_cut(name, length) for name in names]
    alike = defaultdict(list)
    for at, text in enumerate(texts):
        alike[text].append(at)
    for places in alike.values():
        if rounds and len(set(members := [names[at] for at in places])) > 1:
            start = _shared(members)
            end = _shared([name[start:][::-1] for name in members])
            middles = _told_apart([name[start : len(name) - end] for name in members], length - 2, rounds - 1)
            for at, middle in zip(places, middles, strict=True):
                texts[at] = re.sub("…+", "…", ("…" if start else "") + middle + ("…" if end else ""))
    return texts


def _shared(names: list[str]) -> int:
    """Count the leading characters that all names share, short of the word in which they begin to differ."""
    start = commonprefix(names)  # noqa: RUF071
    word = re.split(r"[\W_]", start[-CONTEXT:])[-1]
    return len(start) - len(word)


def _cut(name: str, length: int) -> str:
    """Keep the last named ranks of a lineage, and both ends of any other name."""
    if len(name) <= length:
        return name
    if _LINEAGE.search(name):
        ranks = [rank for rank in map(str.strip, re.split("[;|]", name)) if not _EMPTY_RANK.fullmatch(rank)]
        tails = (";".join(ranks[-count:]) for count in (3, 2, 1))
        if tail := next((tail for tail in tails if len(tail) < length), ""):
            return f"…{tail}"
        name = ranks[-1] if ranks else name
    head = (length - 1) // 2
    return name if len(name) <= length else f"{name[:head]}…{name[head + 1 - length :]}"


def width_of(text: str) -> float:
    """Estimate a text's width in ems, a little generously."""

    def em(character: str) -> float:
        if unicodedata.east_asian_width(character) in "WF" or character in "mwMW@%…":
            return 1
        return 0.3 if character in "ijltf.,:;'!|I /" else 0.72 if character.isupper() else 0.56

    return sum(map(em, text))
