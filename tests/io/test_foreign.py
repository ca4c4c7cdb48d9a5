import bz2
import gzip
import io
import lzma
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.io

from lowdim.errors import MalformedBody, UnsupportedFormat
from tests.io.support import read, saved

FRAME = pd.DataFrame({"x": [1.5, 3], "y": [2, 5]})
RDS = b"X\n\0\0\0\3\0\4\4\1\0\3\5\0"


def zipped(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member, "1,2\n")
    return file.getvalue()


CASES = [
    ("SPSS", b"$FL2@(#) SPSS DATA FILE"),
    ("SPSS portable", b"ASCII SPSS PORT FILE".ljust(40) * 2),
    *(("Stata", saved(lambda file, v=version: FRAME.to_stata(file, version=v))) for version in (114, 118)),
    ("sas7bdat", bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf"),
    ("xpt", b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!" + b"0" * 30),
    *(("RDS", pack(RDS)) for pack in (bytes, gzip.compress, lzma.compress, bz2.compress)),
    ("RData", gzip.compress(b"RDX3\n" + RDS)),
    ("PDF", b"%PDF-1.7\n1 0 obj\n"),
    ("MATLAB", saved(lambda file: scipy.io.savemat(file, {"x": np.eye(2)}))),
    ("pickle", pickle.dumps(FRAME)),
    ("Word", zipped("word/document.xml")),
    ("zip archive", zipped("table.csv")),
    ("image", b"\x89PNG\r\n\x1a\n"),
    ("HTML", b"\n<!DOCTYPE html>\n<html>"),
    ("HTML", FRAME.to_html().encode()),
    ("XML", FRAME.to_xml(parser="etree").encode()),
]


@pytest.mark.parametrize(("name", "body"), CASES, ids=[name for name, _ in CASES])
def test_a_format_that_is_not_read_is_named(name, body):
    with pytest.raises(UnsupportedFormat, match=name):
        read(body)


@pytest.mark.parametrize("corner", ["X", "BMI", "BZh1", "<table>", "<id>", "MATLAB", "RDX2", "$FL2", "%PDF", "GIF"])
def test_text_that_begins_like_a_signature_is_read(corner):
    assert read(f"{corner},y\n1,2\n3,5\n").values.tolist() == [[1, 2], [3, 5]]


@pytest.mark.parametrize("pack", [lzma.compress, bz2.compress])
def test_xz_and_bzip2_are_unpacked(pack):
    body = pack(b"x,y\n1,2\n3,5\n")
    assert read(body).values.tolist() == [[1, 2], [3, 5]]
    with pytest.raises(MalformedBody, match="cut short"):
        read(body[:-9])
