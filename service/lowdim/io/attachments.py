"""What may come beside a table: as a part of a form, a member of its JSON, or an argument."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lowdim.errors import InvalidOption, quoted
from lowdim.io.readers import Payload, identify, json, payload_of
from lowdim.spool import Blob

NAMES = ("metadata", "feature_metadata", "tree")


@dataclass(frozen=True)
class Attachments:
    """A table about the samples, a table about the features, and a tree of the features. All are still unread."""

    metadata: Payload | None = None
    feature_metadata: Payload | None = None
    tree: Blob | None = None

    @classmethod
    def of(cls, **values: Any) -> "Attachments":
        """Take Python objects or paths."""
        given = {name: value for name, value in values.items() if value is not None}
        tree = _tree_of(given.pop("tree")) if "tree" in given else None
        return cls(**{name: _table(name, payload_of(value)) for name, value in given.items()}, tree=tree)

    @classmethod
    def of_file(cls, name: str, blob: Blob, charset: str) -> "Attachments":
        """Take one part of a form."""
        content: Any = blob if name == "tree" else _table(name, identify(blob, "", charset))
        return cls(**{name: content})

    @classmethod
    def popped(cls, members: dict[str, Any]) -> "Attachments":
        """Take them out of a JSON object."""
        given = {name: value for name in NAMES if (value := members.pop(name, None)) is not None}
        tree = _json_tree(given.pop("tree")) if "tree" in given else None
        return cls(**{name: _json_table(name, value) for name, value in given.items()}, tree=tree)

    @property
    def given(self) -> dict[str, Any]:
        """Give those that are there, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def __or__(self, other: "Attachments") -> "Attachments":
        if twice := self.given.keys() & other.given.keys():
            raise InvalidOption(f"{min(twice)} has two values. Give it once.")
        return Attachments(**self.given, **other.given)


NOTHING = Attachments()


def _tree_of(value: Any) -> Blob:
    """Take a path, a file's bytes, or Newick text. scikit-bio's trees print as that."""
    if isinstance(value, bytes):
        return Blob(value)
    is_path = isinstance(value, os.PathLike) or (isinstance(value, str) and not value.rstrip().endswith(";"))
    return Blob(Path(value) if is_path else str(value).encode())


def _json_tree(value: Any) -> Blob:
    if not isinstance(value, str):
        raise InvalidOption('In JSON, tree is Newick text, such as "((a:1,b:2):1,c:3);".')
    return Blob(value.encode())


def _table(name: str, payload: Payload) -> Payload:
    if not payload.is_json:
        return payload
    document = payload.content
    return _json_table(name, document.rest) if document.data is None else _only_table(name, document)


def _json_table(name: str, value: Any) -> Payload:
    """Take a table in any JSON form, where columns by name need no `data` around them."""
    has_data = isinstance(value, dict) and "data" in value
    return _only_table(name, json.Document.of(value) if has_data else json.Document(value))


def _only_table(name: str, document: json.Document) -> Payload:
    if document.rest:
        raise InvalidOption(f"{name} is a table, and takes no {quoted(next(iter(document.rest)))}. Leave it out.")
    return Payload(document, json.read)
