import gzip

import pytest

from lowdim.errors import Error
from lowdim.io.readers import newick
from lowdim.spool import Blob


@pytest.mark.parametrize(
    "data",
    [
        b"((a:1,b:2):.5,c:3);",
        b"((a:1,b:2)0.95:5e-1,c:+3.)root;\n",
        b"\xef\xbb\xbf[&R] (\r\n ( a : 1 ,\r\n\tb:2 )'x, (y)' :0.5,\r\n c:3\r\n) ;\r\n",
        b"(('a':1[&&NHX:S=it's],\"b\"[x,y]:2)95/100:[&rate=1]0.5,c:3):0.0;[end]",
        gzip.compress("((a:1,b:2):.5,c:3);".encode("utf-16"), mtime=0),
    ],
)
def test_ways_to_write_one_tree(data):
    tree, is_rooted = newick.read(Blob(data))
    assert is_rooted and tree.names == ["a", "b", "c"] and tree.tips.tolist() == [2, 3, 4]
    assert tree.parents.tolist() == [-1, 0, 1, 1, 0] and tree.lengths.tolist() == [0, 0.5, 1, 2, 3]


def test_labels_are_kept_as_written():
    tree, is_rooted = newick.read(Blob("(OTU_1:1,'it''s [a], b;':1,E. coli:1,007:1,é:1,:1);".encode()))
    assert tree.names == ["OTU_1", "it's [a], b;", "E. coli", "007", "é", ""] and not is_rooted


@pytest.mark.parametrize(
    "text, says",
    [
        ("", "not Newick"),
        ("id,a\nx,1", "not Newick"),
        ("#NEXUS\nbegin trees;", "NEXUS"),
        ("((a:1,b:2):1,c:3", "cut short"),
        ("((a:1,b:2):1,c:3;", "parentheses"),
        ("(a:1,b:2):1,c:3);", "parentheses"),
        ("((a:1,b:2)(c:1):1);", "damaged"),
        ("(a:1 b:2);", "damaged"),
        ("(a:1,'b:2);", "damaged"),
        ("(a:1,b[:2);", "damaged"),
        ("(a:nan,b:2);", "damaged"),
        ("(a:1,b:2);x", "follows"),
        ("(a:1,b:2);\n(a:2,b:1);", "several"),
        ("(a:1,(b:1,c:1));", "'b', has no length"),
        ("(a:1,b:-2);", "'b', has a negative"),
        ("(a:1,b:1e999);", "above"),
    ],
)
def test_refusals(text, says):
    with pytest.raises(Error, match=says):
        newick.read(Blob(text.encode()))
