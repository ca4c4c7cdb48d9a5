"""Weka's ARFF: a line that declares each column, and then the rows, under `@data`."""

import re
from collections.abc import Iterator

from lowdim.errors import InvalidTable, UnsupportedFormat
from lowdim.io.cells import CellReader, Cells, Purpose, verbatim_columns
from lowdim.io.numbers import Notation, parse_rows
from lowdim.io.options import Reading
from lowdim.io.readers import text
from lowdim.io.readers.dialect import as_utf8, lines_of
from lowdim.io.readers.header import Row
from lowdim.io.readers.text_body import Body, line_at
from lowdim.labels import present
from lowdim.resources import expect, reserve
from lowdim.spool import Blob

_BEGINNING = re.compile(rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s")
_DATA = re.compile(rb"(?im)^[ \t]*@data\b.*\n?")
# Commas and white space both separate values, and % begins a comment.
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}]|[^\s,%{}]+""")
_NUMERIC = ("numeric", "real", "integer")


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether the first thing after any comments is `@relation`."""
    return bool(_BEGINNING.match(head))


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open an ARFF file. Nominal, string and date attributes are categories, whatever they spell."""
    blob = text.with_line_feeds(blob)
    data = _DATA.search(blob.data)
    attributes = _attributes(blob, data.start()) if data else []
    if not (data and attributes):
        raise InvalidTable("This ARFF file has no @attribute lines with @data under them. Send it whole.")
    if any(kind == "relational" for _, kind in attributes):
        raise _not_read("relational attributes", "MultiInstanceToPropositional")
    names = [name for name, _ in attributes]
    categories = frozenset(at for at, (_, kind) in enumerate(attributes) if kind not in _NUMERIC)
    verbatim = sorted(
        {*categories, *verbatim_columns(names, options, purpose, len(names)), *present(options.kept, names)}
    )
    body = _Instances(
        blob,
        data.end(),
        blob.size,
        len(names),
        names,
        verbatim=verbatim,
        declared={"categories": categories},
        labels=verbatim,
    )
    return body.reader("arff")


def _attributes(blob: Blob, end: int) -> list[tuple[str, str]]:
    """Give the name and the type of each attribute that is declared before the byte `end`."""
    reserve(40 * end)
    expect(objects=end)
    lines = map(_tokens, lines_of(as_utf8(blob.data[:end])))
    return [(_value(line[1]), line[2].lower()) for line in lines if len(line) > 2 and line[0].lower() == "@attribute"]


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _value(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] in "'\"":
        return re.sub(r"""\\(['"%\\])""", r"\1", token[1:-1])
    return "" if token == "?" else token


def _not_read(what: str, cure: str) -> UnsupportedFormat:
    return UnsupportedFormat(f"ARFF with {what} is not read. Apply Weka's filter {cure}, or save the table as CSV.")


class _Instances(Body):
    def parse(self, block: bytes, start: int) -> Cells:
        return parse_rows(
            [row for _, row in self.rows(block, start)], self.n_columns, Notation(".", self.labels), self.verbatim
        )

    def rows(self, block: bytes, start: int) -> Iterator[tuple[int, Row]]:
        expect(objects=2 * len(block))
        for at, line in enumerate(lines_of(block)):
            if not (tokens := _tokens(line)):
                continue
            if tokens[0] == "{":
                raise _not_read("sparse rows", "SparseToNonSparse")
            if len(tokens) != self.n_columns:
                cure = "Give each row one value for each @attribute, with ? for a missing one, and no weight."
                raise self.ragged(line_at(self.blob, start) + at, line, len(tokens), cure)
            yield at, list(map(_value, tokens))
