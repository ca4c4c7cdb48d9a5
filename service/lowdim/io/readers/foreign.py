"""Formats that are not read. Each is known by its signature, so that its refusal can say how to convert it."""

import re
from collections.abc import Collection

from lowdim.errors import UnsupportedFormat

LOCKED = "This is a workbook with a password. Save it without one, as .xlsx or CSV."


def _by_pandas(function: str) -> str:
    return f"Convert it with pandas.{function}(path).to_csv('table.csv')."


def _by_r(table: str) -> str:
    return f"Convert it in R with write.csv({table}, 'table.csv')."


_COPY = "Copy its table into a spreadsheet, and send that."
_UNPACK = "Unpack it, and send the table itself, plain or gzipped."

_SIGNATURES = (
    (rb"\$FL[23]@\(#\)", "an SPSS file (.sav)", _by_r("haven::read_sav(path)")),
    (rb".{40}ASCII SPSS PORT FILE", "an SPSS portable file (.por)", _by_r("haven::read_por(path)")),
    (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00", "a Stata file (.dta)", _by_pandas("read_stata")),
    (rb"\x00{12}\xc2\xea\x81\x60", "a SAS file (.sas7bdat)", _by_pandas("read_sas")),
    (rb"HEADER RECORD\*{7}LIB", "a SAS transport file (.xpt)", _by_r("haven::read_xpt(path)")),
    (rb"X\n\0\0\0[\2\3]|B\n[\2\3]\0\0\0|A\n[23]\n\d{6}\n\d{6}\n", "an RDS file of R's", _by_r("readRDS(path)")),
    (rb"RD[XAB][23]\n[XAB]\n", "an RData file of R's", _by_r("get(load(path)[1])")),
    (rb"%PDF-\d", "a PDF document", _COPY),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file (.mat)", "Convert it in MATLAB with writematrix(X, 'table.csv')."),
    (rb"\x80[\2-\5]", "a Python pickle", "If you trust it, load it, and save it as CSV or npy."),
    (rb"SQLite format 3\0", "an SQLite database", "Export a table with sqlite3 -header -csv."),
    (
        rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP|BM.{4}\0{4}",
        "an image",
        "Send the numbers themselves, one row a sample, as CSV or npy.",
    ),
    (
        rb"(?i:\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype html|html|head|body|table)(?:\s|>[^,;\t]))",
        "an HTML page",
        "If a download gave it, fetch the raw file. If it holds the table, open it in a spreadsheet and save as xlsx.",
    ),
    (rb"\s*<\?xml\s", "an XML document", "Save its table as CSV or xlsx, from a spreadsheet or pandas.read_xml."),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard stream", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|.{257}ustar(?:\0|  \0)", "a 7z, RAR or tar archive", _UNPACK),
)
"""A pattern of a file's first bytes, which has no group that captures; what the file is; and what to do."""

_MEMBERS = (
    (r"word/document\.xml|WordDocument", "a Word document", _COPY),
    (r"ppt/presentation\.xml|PowerPoint Document", "a PowerPoint presentation", _COPY),
    (r"xl/workbook\.bin", "a binary Excel workbook (.xlsb)", "Save it as .xlsx or CSV."),
    (r"Index/Document\.iwa", "a document of Apple's Numbers or Pages", "Export its table as .xlsx or CSV."),
    (r"content\.xml", "an OpenDocument file other than a spreadsheet", _COPY),
    (
        r"[^/]+\.npy",
        "a NumPy archive (.npz) of more than one matrix, or of none",
        "Send one of its arrays, as numpy.save writes it.",
    ),
    (r"[^/]+/data\.pkl", "a PyTorch file", "Send what numpy.save writes of the tensor."),
)
"""The same for zip archives and Microsoft's compound files, by the name of a member."""

_HDF5_MEMBERS = (
    ("row_attrs", "a loom file", "Convert it with anndata.io.read_loom(path).write_h5ad('table.h5ad')."),
    ("mod", "a MuData file (.h5mu)", "Write one modality, with mudata.read_h5mu(path)['rna'].write_h5ad('rna.h5ad')."),
    ("assays", "an h5Seurat file", "Convert it in R with SeuratDisk::Convert(path, 'h5ad')."),
    ("model_weights", "a Keras model", "Send what numpy.save writes of its weights or its outputs."),
)
"""The same for HDF5 files, by the name of a member at the top."""

_TIP = rb"(?:'[^'\n]*'|[^\s,:()]*):\d[\d.eE+-]*"
_NEWICK = re.compile(rb"\s*\([(\s]*%b\s*,\s*(?:\(|%b)|\s*\([^\n]*,[^\n]*\)[^\n,;]*;\s*\Z" % (_TIP, _TIP))
_ANY_SIGNATURE = re.compile(b"|".join(b"(%b)" % pattern for pattern, _, _ in _SIGNATURES), re.DOTALL)


def refuse(head: bytes) -> None:
    """Refuse a file whose first bytes are those of a format that is not read. Some of those would pass for text."""
    if _NEWICK.match(head):
        raise UnsupportedFormat(
            "This is a tree, and no table. For UniFrac, send it as tree, beside the counts as data."
        )
    if (found := _ANY_SIGNATURE.match(head)) and found.lastindex:
        raise _named(*_SIGNATURES[found.lastindex - 1][1:])


def container(members: Collection[str], kind: str = "a zip archive") -> UnsupportedFormat:
    """Give the refusal of a file of this kind and with these members, which is no workbook that can be read."""
    if "EncryptedPackage" in members:
        return UnsupportedFormat(LOCKED)
    for pattern, name, cure in _MEMBERS:
        if any(re.fullmatch(pattern, member) for member in members):
            return _named(name, cure)
    return UnsupportedFormat(f"This is {kind}, and no workbook. Send the table itself, plain or gzipped.")


def hdf5(members: Collection[str]) -> UnsupportedFormat:
    """Give the refusal of an HDF5 file with these members, which is of no kind that is read."""
    other = "an HDF5 file other than h5ad, 10x or BIOM", "Load its matrix with h5py, and send what numpy.save writes."
    return _named(*next(((name, cure) for member, name, cure in _HDF5_MEMBERS if member in members), other))


def _named(name: str, cure: str) -> UnsupportedFormat:
    return UnsupportedFormat(f"This is {name}, and that format is not read. {cure}")
