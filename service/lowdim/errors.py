"""What can go wrong, in the caller's terms. Nothing here knows of HTTP."""

import errno
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Fix = Mapping[str, Any]

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Error(Exception):
    """A refusal whose `detail` says what is wrong and what to send instead.

    `fixes` holds sets of options, the likeliest first. Added to the same request, each gets past this fault.
    `line` is that of the cell at fault in text or a sheet, as an editor counts it.
    """

    code: ClassVar[str] = "internal_error"

    def __init__(
        self,
        detail: str,
        row: str | None = None,
        column: str | None = None,
        fixes: Sequence[Fix] = (),
        line: int | None = None,
    ) -> None:
        super().__init__(detail, row, column, fixes, line)
        self.detail, self.row, self.column, self.fixes, self.line = detail, row, column, list(fixes), line

    def reworded(self, detail: str) -> Self:
        """Give the same error with another `detail`."""
        return type(self)(detail, self.row, self.column, self.fixes, self.line)

    def __str__(self) -> str:
        return self.detail


class MalformedBody(Error):
    """The bytes are not the format that they seem to be."""

    code = "malformed_body"


class Unauthenticated(Error):
    """The request has no valid key."""

    code = "unauthenticated"


class Forbidden(Error):
    """The caller may not do this."""

    code = "forbidden"


class NotFound(Error):
    """No such model, alias, job, file or path exists."""

    code = "not_found"


class MethodNotAllowed(Error):
    """The path does not take this HTTP method."""

    code = "method_not_allowed"


class NotAcceptable(Error):
    """The reply cannot be given in the format that is asked for."""

    code = "not_acceptable"


class UploadTimeout(Error):
    """The body stopped coming."""

    code = "upload_timeout"


class Conflict(Error):
    """The request clashes with what is stored."""

    code = "conflict"


class PreconditionFailed(Error):
    """An alias is not as the caller last saw it."""

    code = "precondition_failed"


class TooLarge(Error):
    """The work is past a limit of size or memory."""

    code = "too_large"


class OutOfTime(TooLarge):
    """The work ran for longer than a request may."""


class HeadersTooLarge(Error):
    """The address and headers of a request are past their limit."""

    code = "headers_too_large"


class UnsupportedFormat(Error):
    """The format is one that is not read."""

    code = "unsupported_format"


class InvalidOption(Error):
    """An option is unknown, has a wrong value, or would have no effect."""

    code = "invalid_option"


class InvalidTable(Error):
    """The table cannot be read as it is, or can be read in more than one way."""

    code = "invalid_table"


class MissingValues(Error):
    """Cells are missing, and nothing says what to do with them."""

    code = "missing_values"


class DuplicateLabels(Error):
    """Rows or columns have the same label."""

    code = "duplicate_labels"


class FeatureMismatch(Error):
    """New rows' columns do not line up with a model's."""

    code = "feature_mismatch"


class InvalidDistances(Error):
    """The table is no distance matrix."""

    code = "invalid_distances"


class DegenerateData(Error):
    """The table is read right, but has nothing to analyse."""

    code = "degenerate_data"


class NotAvailable(Error):
    """This model cannot give what is asked for."""

    code = "not_available"


class DamagedModel(Error):
    """A stored model fails its checksum."""

    code = "damaged_model"


class Overloaded(Error):
    """Too much large work is waiting."""

    code = "overloaded"


class Unavailable(Error):
    """Something that the server needs has failed, and a retry may succeed."""

    code = "unavailable"


class PeerFailure(Unavailable):
    """A root or a cluster has failed. `cause` is for the operator's log, since it may name addresses."""

    LASTING = "Sending the request again will not help: tell the server's operator, whose log has the cause."

    def __init__(self, detail: str, cause: str) -> None:
        super().__init__(detail)
        self.args, self.cause = (detail, cause), cause

    def reworded(self, detail: str) -> Self:
        """Give the same error with another `detail`."""
        return type(self)(detail, self.cause)


class StorageFull(Error):
    """The disk is full."""

    code = "storage_full"


class Caution(BaseModel):
    """A warning: the answer is right, but may not be the one that was meant."""

    model_config = ConfigDict(frozen=True)

    code: Literal[
        "constant_features",
        "dropped_rows",
        "dominant_feature",
        "label_like_feature",
        "uneven_totals",
        "follows_totals",
        "missing_code",
        "looks_like_distances",
        "not_converged",
        "negative_eigenvalues",
        "aliased_terms",
        "codes_as_numbers",
        "few_orders",
        "not_tested",
        "numbers_as_categories",
        "small_groups",
        "filled_with_means",
        "new_rows_shrink",
        "set_aside",
        "label_like_sample",
        "maybe_transposed",
        "long_table",
        "nested_features",
        "summary_rows",
        "looks_like_covariances",
        "looks_like_similarities",
    ]
    detail: str
    fixes: list[dict[str, Any]] = Field(
        default=[], description="Sets of options, any one of which makes the warning go away."
    )


def shorten(text: str, length: int = 60) -> str:
    """Cut a text to at most `length` characters."""
    return text if len(text) <= length else text[: length - 1] + "…"


def quoted(label: str) -> str:
    """Give a label as a message quotes it."""
    return f"'{shorten(label)}'"


def listed(labels: Sequence[str], most: int = 12) -> str:
    """Give the first few labels, and how many follow."""
    shown = ", ".join(quoted(shorten(label, 40)) for label in labels[:most]) or "none"
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def cell(row: str, column: str, line: int | None = None) -> str:
    """Name a cell in a message."""
    return f"row {quoted(row)}, column {quoted(column)}" + (f" (line {line:,})" if line else "")


def as_query(fix: Fix) -> str:
    """Options of single values, as a message spells them."""
    return "&".join(f"{name}={value}" for name, value in fix.items())


def nearest(name: str, known: Sequence[str]) -> str | None:
    """Give the known name that is most like this one, if any is. It takes milliseconds at most.

    difflib's time grows with the product of two lengths, so it sees only those that share the most pairs of letters.
    """
    name, pairs = name[:100], set(pairwise(name[:100]))
    labels = [label[:100] for label in known[:2000]]
    labels.sort(key=lambda label: -len(pairs.intersection(pairwise(label))) / (1 + len(name) + len(label)))
    most = 30_000 // (1 + len(name) * max(map(len, labels), default=0))
    return next(iter(get_close_matches(name, labels[:most], n=1)), None)


def unknown(what: str, name: str, known: Sequence[str], most: int = 12) -> InvalidOption:
    """Give the error for a name that is not among `known`, with the likeliest one."""
    likely = nearest(name, known)
    hint = f" Did you mean {quoted(likely)}?" if likely else ""
    return InvalidOption(f"There is no {what} {quoted(name)}.{hint} Known: {listed(known, most)}.")
