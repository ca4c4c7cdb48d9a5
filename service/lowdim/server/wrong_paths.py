"""What to tell a caller whose path or method leads nowhere."""

from difflib import get_close_matches

from lowdim.server.routes import ROUTES
from lowdim.server.routing import Route

_ELSEWHERE_CALLED = {
    "transform": ("predict", "project", "apply", "embed", "invocations"),
    "pca": ("fit", "train", "fit-transform", "prcomp"),
    "pcoa": ("mds", "cmdscale"),
    "coordinates": ("scores",),
    "loadings": ("components", "rotation"),
    "healthz": ("health", "ping"),
}
_OURS = {theirs: ours for ours, words in _ELSEWHERE_CALLED.items() for theirs in words}


def no_such_path(path: str) -> str:
    """Say that a path is unknown, and name the routes that it may have meant."""
    meant = " or ".join(f"{method} {route.path}" for route in _meant(path) for method in _methods(route))
    return f"There is no such path.{f' Did you mean {meant}?' if meant else ''} GET /docs lists those there are."


def wrong_method(method: str, path: str, allowed: str) -> str:
    """Say which methods a path takes."""
    makes_model = method in ("POST", "PUT") and path == "/v1/models"
    hint = " To make a model, use POST /v1/pca or POST /v1/pcoa, or POST /v1/models/import for an exported one."
    return f"This path does not take that method. Use {allowed}.{hint if makes_model else ''}"


def _meant(path: str) -> list[Route]:
    """Give the routes that lack only a prefix or have no final slash, or else those that end in a like word."""
    path = path.rstrip("/")
    for whole in (path, f"/v1{path}"):
        if found := [route for route in ROUTES if route.path_regex.match(whole)]:
            return [route for route in found if route.path == whole] or found
    word = _last(path)[:100].lower().replace("_", "-")
    ends = {_last(route.path) for route in ROUTES if not route.path.endswith(("}", "/"))}
    near = get_close_matches(_OURS.get(word, word), ends, n=1, cutoff=0.8)
    return [route for route in ROUTES if _last(route.path) in near]


def _methods(route: Route) -> list[str]:
    return sorted(set(route.methods or ()) - {"HEAD"})


def _last(path: str) -> str:
    return path.rpartition("/")[2]
