"""The operator's URL of the database, in libpq's form or SQLAlchemy's. No message quotes it: it holds a password."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import sqlalchemy as sql

from lowdim.errors import Unavailable

_DEFAULTS = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "10", "client_encoding": "utf8"}
_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")
_LOGIN = r"(?:(?!\?[a-z_]{4,}=).)*"  # A password may hold @ / ? and #, so it is anything short of a query.
_URL = re.compile(
    rf"""
    (?: (?P<login> {_LOGIN} (?= @ [^@/?:]* (?: :\d [^@/?]* )? / )  # Up to the last @ before hosts and a slash,
                 | {_LOGIN} ) @ )?                                # or else up to the last @.
    (?P<hosts> [^/?]* ) (?: / (?P<database> [^?]* ) )? (?: \? (?P<query> .* ) )?
    """,
    re.VERBOSE | re.DOTALL,
)
_HOST = re.compile(r"(?:\[(?P<ipv6>[^]]+)]|(?P<name>[^:]*))(?::(?P<port>\d*))?")


def database_url(given: str | None, data_dir: Path) -> sql.URL:
    """Give the URL to connect to: the operator's, or that of the SQLite file in the data directory."""
    if not given:
        return sql.URL.create("sqlite", database=str(data_dir / "lowdim.sqlite3"))
    with suppress(ValueError, sql.exc.ArgumentError):
        if scheme := _SCHEME.match(given):
            return _postgres_url(given[scheme.end() :].strip())
        url = sql.make_url(given)
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    raise Unavailable("LOWDIM_DATABASE_URL must be postgresql://user:password@host:port/name or sqlite:///path.")


def sqlite_file(url: sql.URL) -> Path | None:
    """The database's file, or None for PostgreSQL."""
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None


def _postgres_url(text: str) -> sql.URL:
    parts = _groups(_URL, text)
    user, _, password = parts["login"].partition(":")
    login = unquote(user) or None, unquote(password) or None
    url = sql.URL.create("postgresql+psycopg", *login, database=unquote(parts["database"]) or None)
    url = url.update_query_string(parts["query"])
    hosts, ports = zip(*map(_host_and_port, parts["hosts"].split(",")), strict=True)
    if len(hosts) > 1:
        url = url.update_query_dict({"host": ",".join(hosts), "port": ",".join(ports)})
    else:
        url = url.set(host=hosts[0] or None, port=int(ports[0]) if ports[0] else None)
    has_several = "," in ",".join(url.normalized_query.get("host", ()))
    primary = {"target_session_attrs": "read-write"} if has_several else {}
    return url.set(query=_DEFAULTS | primary | dict(url.query))


def _host_and_port(text: str) -> tuple[str, str]:
    parts = _groups(_HOST, text)
    return unquote(parts["ipv6"] or parts["name"]), parts["port"]


def _groups(pattern: re.Pattern[str], text: str) -> dict[str, str]:
    if found := pattern.fullmatch(text):
        return found.groupdict("")
    raise ValueError
