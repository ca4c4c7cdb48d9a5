"""What can go wrong, in the caller's terms. Nothing here knows of HTTP."""

import errno
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, ClassVar, Self

Fix = Mapping[str, Any]

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Problem(Exception):
    """A refusal whose `detail` says what is wrong and what to send instead.

    `fixes` holds sets of options, the likeliest first. Added to the same request, each gets past this fault.
    """

    code: ClassVar[str] = "internal_error"

    def __init__(
        self, detail: str, row: str | None = None, column: str | None = None, fixes: Sequence[Fix] = ()
    ) -> None:
        super().__init__(detail, row, column, fixes)
        self.detail, self.row, self.column, self.fixes = detail, row, column, list(fixes)

    def reworded(self, detail: str) -> Self:
        """Give the same problem with another `detail`."""
        return type(self)(detail, self.row, self.column, self.fixes)

    def __str__(self) -> str:
        return self.detail


class MalformedBody(Problem):
    code = "malformed_body"


class Unauthenticated(Problem):
    code = "unauthenticated"


class Forbidden(Problem):
    code = "forbidden"


class NotFound(Problem):
    code = "not_found"


class MethodNotAllowed(Problem):
    code = "method_not_allowed"


class NotAcceptable(Problem):
    code = "not_acceptable"


class UploadTimeout(Problem):
    code = "upload_timeout"


class Conflict(Problem):
    code = "conflict"


class PreconditionFailed(Problem):
    code = "precondition_failed"


class TooLarge(Problem):
    code = "too_large"


class UnsupportedFormat(Problem):
    code = "unsupported_format"


class InvalidOption(Problem):
    code = "invalid_option"


class InvalidTable(Problem):
    code = "invalid_table"


class MissingValues(Problem):
    code = "missing_values"


class DuplicateLabels(Problem):
    code = "duplicate_labels"


class FeatureMismatch(Problem):
    code = "feature_mismatch"


class InvalidDistances(Problem):
    code = "invalid_distances"


class DegenerateData(Problem):
    code = "degenerate_data"


class NotAvailable(Problem):
    code = "not_available"


class DamagedModel(Problem):
    code = "damaged_model"


class Overloaded(Problem):
    code = "overloaded"


class Unavailable(Problem):
    code = "unavailable"


class StorageFull(Problem):
    code = "storage_full"


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def quoted(label: str) -> str:
    return f"'{shorten(label)}'"


def listed(labels: Sequence[str], most: int = 12) -> str:
    """The first few labels, and how many follow."""
    shown = ", ".join(quoted(shorten(label, 40)) for label in labels[:most]) or "none"
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def cell(row: str, column: str) -> str:
    return f"row {quoted(row)}, column {quoted(column)}"


def unknown(what: str, name: str, known: Sequence[str], most: int = 12) -> InvalidOption:
    """For a name that is not among `known`: the likeliest one, and what there is."""
    likely = get_close_matches(name[:100], [label[:100] for label in known[:2000]], n=1)
    hint = f" Did you mean {quoted(likely[0])}?" if likely else ""
    return InvalidOption(f"There is no {what} {quoted(name)}.{hint} Known: {listed(known, most)}.")
