"""A parsed JSON body, taken apart into its table and whatever stands beside that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lowdim.errors import InvalidTable
from lowdim.io.readers.json_columns import Columns
from lowdim.io.readers.json_records import Records
from lowdim.io.readers.sparse import biom
from lowdim.io.readers.sparse.json_entries import Entries


@dataclass(frozen=True)
class Document:
    """A parsed JSON body: the keys of its table, and the rest."""

    data: Any = None
    columns: Any = None
    index: Any = None
    rest: dict[str, Any] = field(default_factory=dict)
    """The keys beside the table. In an object with no `data`, that is all of them."""
    label_key: str = "_row"
    """The column of row labels, if there is one of this name. R's jsonlite writes `_row`."""
    categories: frozenset[str] = frozenset()
    lines: Sequence[int] | None = None
    """The line of each row of JSON Lines."""

    @classmethod
    def of(cls, value: Any) -> "Document":
        """Make the document of a JSON value. An object is taken apart in place, and anything else is the data."""
        if not isinstance(value, dict):
            return cls(value)
        if biom.recognises(value):
            return cls(biom.Biom(value))
        if isinstance(value.get("sparse"), dict):
            if value.get("data") is not None:
                raise InvalidTable("Send data or sparse, not both.")
            value["data"] = Entries(value.pop("sparse"))
        if (data := value.pop("data", None)) is None:
            return cls(rest=value)
        document = cls(data, value.pop("columns", None), value.pop("index", None), value)
        return _with_schema(document, value.pop("schema")) if "schema" in value and not document.columns else document


def holds_table(value: Any) -> bool:
    """Tell whether a value is an object with a table in it, and is not itself columns by name, or one row."""
    return isinstance(value, dict) and ("data" in value or isinstance(value.get("sparse"), dict))


def _with_schema(document: Document, schema: Any) -> Document:
    """Apply the Table Schema of pandas's `table` orient: the order of the columns, the index, and the categories."""
    if isinstance(document.data, Records | Columns):
        document = replace(document, data=document.data.whole())
    fields = schema.get("fields") if isinstance(schema, dict) else None
    if not (isinstance(fields, list) and all(isinstance(one, dict) and "name" in one for one in fields)):
        raise InvalidTable("schema must list its fields by name, as pandas's to_json(orient='table') does.")
    key = schema.get("primaryKey") or []
    keys, names = list(map(str, key if isinstance(key, list) else [key])), [str(one["name"]) for one in fields]
    if keys == ["index"] and _counts_rows(document.data, "index"):
        keys, names = [], [name for name in names if name != "index"]
    coded = [one for one in fields if isinstance(one.get("constraints"), dict) and "enum" in one["constraints"]]
    document = replace(document, columns=names, categories=frozenset([*keys, *(str(one["name"]) for one in coded)]))
    return replace(document, label_key=keys[0]) if len(keys) == 1 else document


def _counts_rows(data: Any, key: str) -> bool:
    """Tell whether a key holds only pandas's default range."""
    return isinstance(data, list) and all(isinstance(row, dict) and row.get(key) == at for at, row in enumerate(data))
