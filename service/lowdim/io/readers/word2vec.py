"""Word vectors as word2vec, fastText and gensim write them: a line `count dimensions`, and then a line for each word.

Nothing is quoted and nothing is a comment, since `"` and `#` are words like any other.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from lowdim.io.cells import CellReader, Cells, Purpose
from lowdim.io.numbers import is_plain_number, parse_plain
from lowdim.io.options import Reading
from lowdim.io.readers import text
from lowdim.io.readers.dialect import lines_of
from lowdim.io.readers.header import Row
from lowdim.io.readers.text_body import Body, line_at
from lowdim.resources import expect
from lowdim.spool import Blob

_BEGINNING = re.compile(rb"([0-9]{1,12}) ([0-9]{1,6}) *[\r\n]+([^\r\n]+)")
_PADDING = " \r\n"


def recognises(head: bytes, media_type: str) -> bool:
    """Tell whether two counts stand above a word and as many numbers as the second says.

    Both must be over 1, or the line could be a row of two columns, or R's header `1 2`.
    """
    if not (found := _BEGINNING.match(head)) or min(int(found[1]), int(found[2])) < 2:
        return False
    word, *numbers = found[3].decode("latin-1").rstrip(" ").split(" ")
    return bool(word) and len(numbers) == int(found[2]) and all(map(is_plain_number, numbers[:8]))


def read(blob: Blob, options: Reading, purpose: Purpose) -> CellReader:
    """Open word vectors. There may be fewer than the count, since people take the first lines of a large file."""
    blob = text.with_line_feeds(blob)
    found = _BEGINNING.match(blob.data)
    assert found
    return _Vectors(blob, found.start(3), blob.size, int(found[2])).reader("word2vec")


class _Vectors(Body):
    """The words are the row labels, and are not among the `n_columns`."""

    def utf8(self, start: int, end: int) -> bytes:
        """The format is UTF-8, but word2vec cuts a long word even within a character. Escapes keep such words apart."""
        return self.blob.data[start:end].decode(errors="backslashreplace").encode()

    def parse(self, block: bytes, start: int) -> Cells:
        expect(objects=4 * block.count(b"\n"))
        lines = [line for line in (line.rstrip(_PADDING) for line in lines_of(block)) if line]
        if any(line.count(" ") != self.n_columns for line in lines):
            list(self.rows(block, start))  # It refuses the line at fault.
        parts = pc.split_pattern(pa.array(lines, pa.string()), " ")
        cells = parse_plain(pc.list_slice(parts, 1).flatten(), self.n_columns, ".", [])
        return replace(cells, index=[line.partition(" ")[0] for line in lines])

    def rows(self, block: bytes, start: int) -> Iterator[tuple[int, Row]]:
        expect(objects=block.count(b" "))
        for at, line in enumerate(lines_of(block)):
            if line := line.rstrip(_PADDING):
                if len(row := line.split(" ")[1:]) != self.n_columns:
                    cure = "Give each line one word with no space in it, and then its numbers."
                    raise self.ragged(line_at(self.blob, start) + at, line, len(row), cure)
                yield at, row
