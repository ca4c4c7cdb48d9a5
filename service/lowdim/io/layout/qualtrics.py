"""What Qualtrics exports beside a survey's answers: further header rows, and its own columns about each response."""

import re
from collections.abc import Sequence
from itertools import takewhile

from lowdim.io.layout.head import Head, Row, is_number

ID, START = "ResponseId", "StartDate"
MOST_TITLES = 5
_OWN_NUMBERS = re.compile(
    r"(Start|End|Recorded)Date|Status|Progress|Duration .in seconds.|Finished|ExternalReference"
    r"|Location(Latitude|Longitude)|Q_[A-Za-z]+Score|.+_(First Click|Last Click|Page Submit|Click Count)"
)


def is_export(names: Sequence[str]) -> bool:
    """Tell whether these are the columns of an export."""
    return ID in names and START in names


def is_own(name: str) -> bool:
    """Tell whether a column of an export may be numbers that are no answers."""
    return bool(_OWN_NUMBERS.fullmatch(name))


def header(head: Head) -> tuple[list[str], int] | None:
    """Give an export's names, and the last row of its header. None if the table is no export."""
    first = next((at for at in head.content[:MOST_TITLES] if is_export(head.rows[at])), None)
    if first is None:
        return None
    names, below = head.rows[first], [at for at in head.content if at > first]
    described = takewhile(lambda at: _describes_columns(head.rows[at], names), below[:2])
    return head.names(names), max(described, default=first)


def _describes_columns(row: Row, names: Row) -> bool:
    """Tell whether a row under the header holds the questions' wording, in any language, or their import IDs."""
    if len(row) != len(names) or any(map(is_number, row)):
        return False
    start = row[names.index(START)]
    return start.startswith('{"ImportId"') or bool(start and not re.search("[0-9]", start))
