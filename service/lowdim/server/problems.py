"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

from starlette.responses import Response

from lowdim.errors import Error
from lowdim.io.writers import dumps

MEDIA_TYPE = "application/problem+json"
CODES = {
    400: ["malformed_body"],
    401: ["unauthenticated"],
    403: ["forbidden"],
    404: ["not_found"],
    405: ["method_not_allowed"],
    406: ["not_acceptable"],
    408: ["upload_timeout"],
    409: ["conflict"],
    412: ["precondition_failed"],
    413: ["too_large"],
    415: ["unsupported_format"],
    422: [
        "invalid_option",
        "invalid_table",
        "missing_values",
        "duplicate_labels",
        "feature_mismatch",
        "invalid_distances",
        "degenerate_data",
        "not_available",
    ],
    431: ["headers_too_large"],
    500: ["damaged_model", "internal_error"],
    503: ["overloaded", "unavailable"],
    507: ["storage_full"],
}
_STATUS = {code: status for status, codes in CODES.items() for code in codes}
_HEADERS = {401: {"www-authenticate": "Bearer"}, 408: {"connection": "close"}, 503: {"retry-after": "2"}}


def document(problem: Error) -> dict[str, Any]:
    """Give the problem document. Apart from its fixes, it is under 2 KB, whatever labels it names."""
    status = _STATUS[problem.code]
    place = {
        key: _cut(label, 250) for key, label in (("row", problem.row), ("column", problem.column)) if label is not None
    }
    fixes = {"fixes": problem.fixes} if problem.fixes else {}
    return {
        "status": status,
        "title": HTTPStatus(status).phrase,
        "code": problem.code,
        "detail": _cut(problem.detail, 1300),
        **place,
        **({"line": problem.line} if problem.line else {}),
        **fixes,
    }


def response(problem: Error, path: str) -> Response:
    """Give the response that reports an error at a path."""
    told = document(problem)
    status = told["status"]
    if path == "/v2" or path.startswith("/v2/"):  # The inference protocol has its own form, and calls bad input 400.
        return Response(
            dumps({"error": told["detail"]}), 400 if status == 422 else status, _HEADERS.get(status), "application/json"
        )
    return Response(dumps(told), status, _HEADERS.get(status), MEDIA_TYPE)


def _cut(text: str, size: int) -> str:
    """Shorten a text to `size` bytes of JSON, from the middle, since the advice stands at the end."""
    cut = text = text.encode(errors="replace").decode()
    half = size // 2
    while len(dumps(cut)) > size:
        cut, half = f"{text[:half]}…{text[-half:]}", half * 4 // 5
    return cut
