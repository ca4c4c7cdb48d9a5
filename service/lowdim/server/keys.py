"""The keys that the operator gives out. No message here quotes what was given, since any of it may be a secret."""

from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from lowdim.options import between_commas

DEFAULT_SPACE = "default"

Scope = Literal["apply", "read", "compute", "write"]

_SHAPE = 'a JSON list such as [{"name": "lab", "key": "…", "space": "lab", "allow": ["read"]}]'
_RULES = {
    "name": "a name of up to 100 characters",
    "key": "a key of ASCII letters, digits and signs, with no spaces",
    "space": "a space of up to 100 letters, digits and ._-",
    "allow": "allow to be one or more of apply, read, compute and write",
    "roots": "roots to be a list of names",
}


class Key(BaseModel):
    """An entry of LOWDIM_KEYS."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,100}$")
    key: SecretStr
    space: str = Field(DEFAULT_SPACE, pattern=r"^[A-Za-z0-9._-]{1,100}$")
    allow: Annotated[frozenset[Scope], BeforeValidator(between_commas), Field(min_length=1)] = frozenset({"write"})
    roots: Annotated[frozenset[str], BeforeValidator(between_commas)] | None = None
    """The sources and sinks that it may use. None stands for all."""

    @field_validator("key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value()
        if not (text and text.isascii() and text.isprintable()) or " " in text:
            raise ValueError
        return key


def short_keys(api_keys: list[str], read_keys: list[str]) -> list[Key]:
    """Give the entries that API_KEYS and READ_KEYS stand for. Each is named by its place in its list."""
    kinds: list[tuple[str, list[str], set[Scope]]] = [
        ("api-key", api_keys, {"write"}),
        ("read-key", read_keys, {"apply", "read"}),
    ]
    return [
        Key.model_construct(name=f"{kind}-{number}", key=SecretStr(key), allow=frozenset(scopes))
        for kind, keys, scopes in kinds
        for number, key in enumerate(keys, 1)
    ]


def parse_keys(given: Any, others: list[Key], roots: set[str]) -> list[Key]:
    """Read LOWDIM_KEYS, which must agree with the `others` and with the names of the server's `roots`."""
    keys: list[Key] = []
    for number, entry in enumerate(_entries(given), 1):
        key = _entry(number, entry)
        if clash := _clash(key, [*others, *keys], roots):
            raise _fault(f"entry {number} {clash}.")
        keys.append(key)
    return keys


def _entries(given: Any) -> list[Any]:
    try:
        entries = orjson.loads(given) if isinstance(given, str) else given
    except orjson.JSONDecodeError as error:
        raise _fault(f"it is not JSON, at line {error.lineno}, column {error.colno}. Give {_SHAPE}.") from None
    if not (entries and isinstance(entries, list)):  # An empty list would open the server when its last key goes.
        raise _fault(f"it lists no keys. Give {_SHAPE}, or leave it unset.")
    return entries


def _entry(number: int, entry: Any) -> Key:
    try:
        return Key.model_validate(entry)
    except ValidationError as error:
        member = str(next(iter(error.errors()[0]["loc"]), ""))
        need = _RULES.get(member, f"to be an object with no members but {', '.join(_RULES)}")
        raise _fault(f"entry {number} needs {need}.") from None


def _clash(key: Key, earlier: list[Key], roots: set[str]) -> str | None:
    if any(other.key == key.key for other in earlier):
        return "has a key that is given twice, here or in LOWDIM_API_KEYS or LOWDIM_READ_KEYS"
    # A name owns its jobs, so keys that share one are the same caller, as they are while a key is rotated.
    if any((other.name, other.space) == (key.name, key.space) and other.allow != key.allow for other in earlier):
        return "has the name of another key of its space, but another allow. Give it a name of its own"
    if key.roots and "write" not in key.allow:
        return "has roots, which only a key that may write can use"
    if key.roots and not key.roots <= roots:
        return "has a root that is in neither LOWDIM_SOURCES nor LOWDIM_SINKS"
    return None


def _fault(message: str) -> PydanticCustomError:
    return PydanticCustomError("keys", "{message}", {"message": message})
