"""A tree in Newick."""

import math
import re
from contextlib import suppress

import numpy as np

from lowdim.errors import InvalidTable, MalformedBody, UnsupportedFormat, quoted
from lowdim.io.readers.dialect import as_utf8
from lowdim.io.readers.unwrapping import inflated, out_of_artifact, recoded
from lowdim.numerics.phylogeny import Phylogeny
from lowdim.resources import expect, reserve
from lowdim.spool import Blob

LONGEST = 1e50  # Squares of sums of lengths must not overflow.

_QUOTED = r"""'(?:[^']|'')*+'|"[^"]*+\""""
_COMMENT = re.compile(rf"({_QUOTED})|\[[^\[\]]*+\]")
# A match ends one node: the clades that open before it, its label, its length, and the mark that follows.
_NODE = re.compile(
    rf"""([(\s]*+)
    (?:({_QUOTED})|([^()\[\]',:;\r\n]*+))\s*+
    (?::\s*+([-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+)\s*+)?+
    ([,);])""",
    re.VERBOSE,
)
_ROOTED = re.compile(r"\s*\[&R\]", re.IGNORECASE)
_EXAMPLE = "((a:1,b:2):1,c:3);"


def recognises(blob: Blob) -> bool:
    """Tell whether a file is meant as a tree, in Newick or NEXUS. It may still have faults."""
    with suppress(InvalidTable, MalformedBody, UnsupportedFormat):
        data = recoded(out_of_artifact(inflated(blob))).data
        head = data[:512].lstrip()
        return head[:6].upper() == b"#NEXUS" or (head[:1] in (b"(", b"[") and data[-512:].rstrip().endswith(b";"))
    return False


def read(blob: Blob) -> tuple[Phylogeny, bool]:
    """Give the tree, and whether it is rooted: whether its top forks in two at most, or it is marked [&R].

    Labels are kept as they are written, with their underscores. Those of inner nodes are passed over.
    """
    text = _text(blob)
    is_marked = bool(_ROOTED.match(text))
    if "[" in text:
        text = _COMMENT.sub(lambda found: found[1] or "", text)
    if text.lstrip()[:6].upper() == "#NEXUS":
        raise UnsupportedFormat(
            "The tree is in NEXUS. Send it as Newick, as R's ape::write.tree(ape::read.nexus(file)) writes it."
        )
    if not text.lstrip().startswith("("):
        raise UnsupportedFormat(
            f"The tree is not Newick: it begins with {quoted(text[:30])}. Send text such as {_EXAMPLE} or a .qza of it."
        )
    tree = _parsed(text)
    _require_lengths(tree)
    return tree, is_marked or int(np.count_nonzero(tree.parents == 0)) <= 2


def _text(blob: Blob) -> str:
    blob = recoded(out_of_artifact(inflated(blob)))
    reserve(10 * blob.size, "Send a smaller tree")
    expect(cells=10 * blob.size)
    data = blob.data[:]
    n_marks = sum(map(data.count, (b",", b"(", b"[")))
    reserve(10 * blob.size + 200 * n_marks, "Send a smaller tree")
    expect(objects=20 * n_marks)
    return as_utf8(data).decode()


def _parsed(text: str) -> Phylogeny:
    parents: list[int] = []
    lengths: list[float] = []
    names: list[str] = []
    clade, mark, at = -1, ",", 0  # `clade` is the innermost node that is still open.
    while mark != ";":
        if not (found := _NODE.match(text, at)):
            raise _damaged(text, at)
        opened, in_quotes, label, length, next_mark = found.groups()
        if mark == ",":
            for _ in range(opened.count("(") + 1):
                parents.append(clade)
                lengths.append(math.nan)
                clade = len(parents) - 1
            names.append(in_quotes[1:-1].replace("''", "'") if in_quotes else label.rstrip())
        elif "(" in opened:
            raise _damaged(text, at)
        if length:
            lengths[clade] = float(length)
        clade, mark = parents[clade], next_mark
        if (clade < 0) != (mark == ";"):
            raise _damaged(text, at, "its parentheses do not pair up")
        at = found.end()
    if rest := text[at:].strip():
        if rest.startswith("("):
            raise InvalidTable("The tree's file holds several trees. Send one, such as their consensus.")
        raise _damaged(text, at, "text follows its closing semicolon")
    if math.isnan(lengths[0]):
        lengths[0] = 0
    return Phylogeny(np.array(parents), np.array(lengths), names)


def _damaged(text: str, at: int, fault: str = "") -> MalformedBody:
    if text.find(";", at) < 0 and not fault:
        return MalformedBody("The tree does not end in a semicolon, so it may be cut short. Send it whole.")
    fault = fault or "a label, a length or a comma is wrong. A label with any of ()[]':;, needs single quotes"
    return MalformedBody(f"The tree is damaged near {quoted(text[at : at + 50].strip())}: {fault}.")


def _require_lengths(tree: Phylogeny) -> None:
    faults = {
        "no length. Send a tree with branch lengths, and not a cladogram": np.isnan(tree.lengths),
        "a negative length. Set such lengths to zero, as is usual after neighbour joining": tree.lengths < 0,
        f"a length above {LONGEST:g}. Check its units": tree.lengths > LONGEST,
    }
    for fault, is_wrong in faults.items():
        if is_wrong.any():
            name = tree.names[int(np.searchsorted(tree.tips, is_wrong.argmax()))]
            raise InvalidTable(f"A branch of the tree, on the way to {quoted(name)}, has {fault}.")
