"""Who may call what. It is decided from the headers, before a body is read."""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum, auto

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from lowdim.errors import Forbidden, Unauthenticated
from lowdim.server.keys import DEFAULT_SPACE, Key
from lowdim.server.settings import Settings

EXPOSED_HEADERS = ["Location", "ETag", "Retry-After", "Server-Timing", "Content-Disposition", "Preference-Applied"]
EXPOSED_HEADERS += ["X-Model-Id", "X-Request-Id", "X-Total-Count", "X-Components", "Inference-Header-Content-Length"]

_LOOPBACK = r"(localhost|[a-z0-9.-]+\.localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?"
_LOCAL_HOST, _LOCAL_ORIGIN = re.compile(_LOOPBACK), re.compile(f"https?://{_LOOPBACK}")
_PROXY_HEADERS = {"forwarded", "via", "x-real-ip", "true-client-ip", "cf-connecting-ip", "x-envoy-external-address"}
_PROXY_HEADERS |= {f"x-forwarded-{fact}" for fact in ("for", "host", "proto", "port", "prefix", "server")}


class Permission(StrEnum):
    """What a caller needs for a route."""

    PROBE = auto()
    """Nothing, under any host name, since health probes come by address."""
    PUBLIC = auto()
    """No key."""
    APPLY = auto()
    """To put its own rows through a model."""
    READ = auto()
    """To read models, their rows and plots."""
    COMPUTE = auto()
    """To analyse its own tables, and store nothing."""
    WATCH = auto()
    """To watch and cancel jobs. It comes with each scope that can start one."""
    WRITE = auto()
    NOBODY = auto()
    """Of a route that declares no permission."""


@dataclass(frozen=True)
class Caller:
    """Whose request it is: the name of the key, the space that it works in, and what it may do."""

    name: str | None = None
    space: str = DEFAULT_SPACE
    allowed: frozenset[Permission] = frozenset()
    roots: frozenset[str] | None = None
    """The sources and sinks that it may use if it may write. None stands for all."""

    @classmethod
    def of(cls, key: Key) -> "Caller":
        """Give the caller who holds a key."""
        return cls(key.name, key.space, frozenset().union(*(_GRANTS[scope] for scope in key.allow)), key.roots)

    def require(self, needed: Permission, purpose: str = "This route") -> None:
        """Refuse a caller who lacks a permission."""
        if needed in self.allowed or needed in _OPEN:
            return
        if needed is Permission.NOBODY:
            raise Forbidden("This route declares no permission, so it is closed.")
        enough = " or ".join(scope for scope, granted in _GRANTS.items() if needed in granted)
        own = " and ".join(scope for scope in _GRANTS if Permission(scope) in self.allowed)
        raise Forbidden(f"{purpose} needs a key that may {enough}. This key may only {own}.")


_OPEN = Permission.PROBE, Permission.PUBLIC
_GRANTS = {
    "apply": frozenset({Permission.APPLY}),
    "read": frozenset({Permission.READ, Permission.WATCH}),
    "compute": frozenset({Permission.COMPUTE, Permission.WATCH}),
    "write": frozenset(Permission) - {*_OPEN, Permission.NOBODY},
}
ANYONE = Caller()
_LOCAL_USER = Caller(allowed=_GRANTS["write"])


class Access:
    """The operator's keys, hosts and origins."""

    def __init__(self, settings: Settings) -> None:
        # Of a key in both API_KEYS and READ_KEYS, the first counts.
        self._callers = {_digest(key.key.get_secret_value()): Caller.of(key) for key in reversed(settings.all_keys)}
        self._keyless = not self._callers
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = [origin.lower().rstrip("/") for origin in settings.cors_origins]

    def with_cors(self, app: ASGIApp) -> ASGIApp:
        """Wrap an application so that pages of the admitted origins can read its replies."""
        return CORSMiddleware(
            app,
            allow_origins=self._origins,
            allow_origin_regex=_LOCAL_ORIGIN.pattern if self._keyless else None,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=EXPOSED_HEADERS,
        )

    def admits_origin(self, origin: str) -> bool:
        """Tell whether pages of this origin may call the server."""
        return (
            "*" in self._origins or origin in self._origins or bool(self._keyless and _LOCAL_ORIGIN.fullmatch(origin))
        )

    def identify(self, needed: Permission, headers: dict[str, str], http_version: str) -> Caller:
        """Give a request's caller, as far as a route that has this need must know it, or refuse a stranger."""
        if needed is Permission.PROBE:
            return ANYONE
        if self._keyless or self._hosts:
            self._check_host(headers.get("host", "").lower())
        if self._keyless:
            self._check_origin(headers.get("origin"))
            self._check_proxy(headers, http_version)
        if needed is Permission.PUBLIC:
            return ANYONE
        return _LOCAL_USER if self._keyless else self._holder_of(headers.get("authorization", ""))

    def _holder_of(self, authorization: str) -> Caller:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() == "bearer" and (caller := self._callers.get(_digest(key.strip()))):
            return caller
        raise Unauthenticated("This server needs a key. Send it as the header Authorization: Bearer KEY.")

    def _check_host(self, host: str) -> None:
        if not (_LOCAL_HOST.fullmatch(host) or self._is_listed(host) or "*" in self._hosts):
            raise Forbidden(
                "This server does not answer to that Host. Call it localhost, or list the name in LOWDIM_ALLOWED_HOSTS."
            )

    def _check_origin(self, origin: str | None) -> None:
        if origin is not None and not (self.admits_origin(origin) or self._is_listed(origin.partition("://")[2])):
            raise foreign_origin()

    def _check_proxy(self, headers: dict[str, str], http_version: str) -> None:
        """A proxy on this machine looks like loopback. Left to its defaults, nginx shows only by speaking HTTP/1.0."""
        is_proxied = http_version == "1.0" or not _PROXY_HEADERS.isdisjoint(headers)
        if is_proxied and not (self._is_listed(headers.get("host", "").lower()) or "*" in self._hosts):
            raise Forbidden(
                "This server has no keys, and the request seems to come through a proxy: it has a proxy's headers, or "
                "is HTTP/1.0. Set LOWDIM_API_KEYS, or list its Host in LOWDIM_ALLOWED_HOSTS."
            )

    def _is_listed(self, host: str) -> bool:
        return host in self._hosts or re.sub(r":[0-9]+$", "", host) in self._hosts


def foreign_origin() -> Forbidden:
    """Give the error for a page of an origin that is not admitted."""
    return Forbidden("This server does not answer pages of that Origin. List it in LOWDIM_CORS_ORIGINS.")


def _digest(key: str) -> bytes:
    """Hash a key. The time that it takes to look a digest up tells nothing of the keys."""
    return hashlib.sha256(key.encode()).digest()
