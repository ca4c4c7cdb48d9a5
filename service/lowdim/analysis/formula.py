"""The terms of a model, written as the right side of an R formula."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lowdim.errors import InvalidOption, quoted, unknown
from lowdim.labels import Labels, lookup
from lowdim.resources import check_deadline

MOST_TERMS, DEEPEST = 200, 20
_SYNTAX = "Write columns, factor(name) and interactions such as a:b, with commas between them."
_NAME_ENDS = re.compile(r"\s*([,+*/:)]|$)")


@dataclass(frozen=True)
class Variable:
    """A column, and whether `factor` makes its numbers categories."""

    column: str
    is_factor: bool = False

    def __str__(self) -> str:
        return f"factor({self.column})" if self.is_factor else self.column


Product = tuple[Variable, ...]


def parse_terms(texts: Sequence[str], columns: Labels) -> list[Product]:
    """Give the terms in R's order: columns first, then interactions of two, and so on, each kind as it was written.

    `a+b` is `a,b`; `a*b` is `a,b,a:b`; and `a/b` is `a,a:b`. A column's name may hold these signs, or be in backticks.
    """
    return sorted(_distinct(term for text in texts for term in _Parser(text, columns).whole()), key=len)


def variables_of(terms: Iterable[Product]) -> list[Variable]:
    """Give each variable of some terms once."""
    return list(dict.fromkeys(variable for term in terms for variable in term))


def _distinct(terms: Iterable[Product]) -> list[Product]:
    found: dict[frozenset[Variable], Product] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MOST_TERMS:
            raise InvalidOption(f"terms makes more than {MOST_TERMS} terms. Name fewer.")
    return list(found.values())


def _interactions(left: list[Product], right: list[Product]) -> list[Product]:
    return _distinct(first + second for first in left for second in right)


class _Parser:
    """Reads one text from left to right. Each method reads what binds tighter than the one before."""

    def __init__(self, text: str, columns: Labels) -> None:
        self._text, self._rest, self._columns, self._depth = text, text.strip(), columns, 0

    def whole(self) -> list[Product]:
        if not self._known():
            self._take("~")
        terms = self._sum()
        if self._rest:
            raise self._unreadable()
        return terms

    def _sum(self) -> list[Product]:
        terms = self._crossing()
        while self._take(",", "+"):
            terms = _distinct(terms + self._crossing())
        return terms

    def _crossing(self) -> list[Product]:
        terms = self._interaction()
        while sign := self._take("*", "/"):
            right = self._interaction()
            if sign == "*":
                terms = _distinct(terms + right + _interactions(terms, right))
            else:
                terms = _distinct(terms + _interactions([tuple(variables_of(terms))], right))
        return terms

    def _interaction(self) -> list[Product]:
        terms = self._atom()
        while self._take(":"):
            terms = _interactions(terms, self._atom())
        return terms

    def _atom(self) -> list[Product]:
        check_deadline()
        opening = None if self._known() else self._take("factor(", "as.factor(", "(")
        if not opening:
            return [(Variable(self._name()),)]
        self._depth += 1
        if self._depth > DEEPEST:
            raise self._unreadable()
        terms: list[Product] = self._sum() if opening == "(" else [(Variable(self._name(), is_factor=True),)]
        self._depth -= 1
        if not self._take(")"):
            raise self._unreadable()
        return terms

    def _known(self) -> str:
        """Give the longest name of a column that comes next, whole."""
        starting = (name for name in self._columns if self._rest.startswith(name))
        return max((name for name in starting if _NAME_ENDS.match(self._rest, len(name))), key=len, default="")

    def _name(self) -> str:
        if name := self._known():
            return self._take(name)
        if not (written := re.match(r"`([^`]+)`|[^,+*/:()]+(\([^()]*\))?", self._rest)):
            raise self._unreadable()
        self._take(written[0])
        name = written[1] or written[0].strip()
        if (at := lookup([name], self._columns)[0]) < 0:
            raise unknown("metadata column", name, self._columns)
        return self._columns[at]

    def _take(self, *choices: str) -> str:
        """Pass over whichever of these comes next, and give it."""
        taken = next((choice for choice in choices if self._rest.startswith(choice)), "")
        self._rest = self._rest.removeprefix(taken).lstrip()
        return taken

    def _unreadable(self) -> InvalidOption:
        place = f"at {quoted(self._rest)}" if self._rest else "at its end"
        return InvalidOption(f"The term {quoted(self._text)} cannot be read {place}. {_SYNTAX}")
