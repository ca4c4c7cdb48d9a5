"""Ordered lists of named rules, each of which answers a question about a table, passes, or refuses the table.

A rule is a function under the `rule` decorator of its list, and rules are tried in the order in which they are written.
Its docstring says when it applies. Its example is its test: the table must be read as stated, and by this very rule.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final, Generic, TypedDict, TypeVar, Unpack

from lowdim.io.cells import Purpose
from lowdim.io.plan import ReadPlan
from lowdim.table import Table

Case = TypeVar("Case")
Answer = TypeVar("Answer")


class Pass(Enum):
    """The type of `PASS`, which a rule returns to leave the question to later rules. None may be an answer."""

    PASS = "pass"


PASS: Final = Pass.PASS


class Example(TypedDict, total=False):
    """How a rule's example table is read, and what must come of it."""

    options: Mapping[str, Any]
    purpose: Purpose
    model: ReadPlan
    metadata_labels: list[str]

    index: list[str]
    features: list[str]
    metadata: list[str]
    refusal: str
    """Some words of the refusal's detail."""


@dataclass(frozen=True)
class Rule(Generic[Case, Answer]):
    """One rule, with its example."""

    apply: Callable[[Case], Answer | Pass]
    table: str | Mapping[str, Sequence[Any]] | Table
    """The text of a file, the columns of an Arrow table, or a `Table`."""
    example: Example


class Rules(Generic[Case, Answer]):
    """The rules for one question. Each is given the same case, and the last one always answers."""

    def __init__(self) -> None:
        self.rules: list[Rule[Case, Answer]] = []

    def rule(
        self, table: str | Mapping[str, Sequence[Any]] | Table, **example: Unpack[Example]
    ) -> Callable[[Callable[[Case], Answer | Pass]], Callable[[Case], Answer | Pass]]:
        """Give a decorator that adds a rule after those written so far, with this table as its example."""

        def add(function: Callable[[Case], Answer | Pass]) -> Callable[[Case], Answer | Pass]:
            self.rules.append(Rule(function, table, example))
            return function

        return add

    def decide(self, case: Case) -> Answer:
        """Give the answer of the first rule that does not pass."""
        for rule in self.rules:
            if (answer := rule.apply(case)) is not PASS:
                return answer
        raise AssertionError("The last rule must always answer.")

    def answers(self, case: Case) -> Iterator[Answer]:
        """Give each rule's answer in turn, for a question that is settled in parts. The case may change in between."""
        for rule in self.rules:
            if (answer := rule.apply(case)) is not PASS:
                yield answer
