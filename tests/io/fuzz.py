"""Any bytes give a reply or a problem. With atheris installed: `python -m tests.io.fuzz -max_total_time=300`."""

import sys
import warnings
from contextlib import suppress

QUERIES = [
    [],
    [("missing", "mean")],
    [("samples_in", "columns")],
    [("header", "true")],
    [("na_values", "1")],
    [("id_column", "x")],
]
SEEDS = [
    b'id,x,y,g\na,1,2.5,u\n"b",3,NA,u\nc,4,4,v\n',
    b'Title\r\n\r\n"x";"y"\r\n"a";1,5;2\r\n"\xe9";3;5,5\r\n',
    b"#OTU ID\ta\tb\tc\ttaxonomy\nx\t1\t3\t4\tk; p\ny\t2\t5\t4\tk; q\n",
    b"#1.3\n2\t3\t1\t1\nid\tband\ta\tb\tc\ndose\tna\t0\t0\t5\nx\t1\t1\t3\t4\ny\t2\t2\t5\t4\n",
    b'!Series_title\t"T"\n!series_matrix_table_begin\n"ID_REF"\ta\tb\nx\t1\t3\ny\t2\t5\n!series_matrix_table_end\n',
    b"% Note\n@relation r\n@attribute 'x 1' real\n@attribute g {u,v}\n@data\n1,u\n?,'v'\n4,v\n",
    b'3 2\n" 1 2\n# 3 5\nthe 4 4\n',
    b"side,l,l,r\npart,x,y,x\nid,,,\na,1,2,3\nb,3,5,4\n",
    b"id\tg\tx\n#q2:types\tcategorical\tnumeric\na\t1\t2\nb\t1\t5\n",
    b"3\na\nb 3.5\nc 4.5\n 5.5\n",
    b"a,b,3\na,c,4\nc,b,5\nb,a,3\n",
    b",a,b,c\na,0,3,4\nb,,0,5\nc,,,0\n",
    b'{"columns":["x","y"],"index":["a","b"],"data":[[1,2],[3,null]],"metadata":{"g":["u","v"]}}',
    b'[{"x":1,"y":"2","id":true},{"x":3,"y":"4"}]',
    b'{"id":18446744073709551617,"v":[1,2],"o":{"a":[1]}}\r\n\n{"id":2,"v":[NaN,5],"_row":"b"}\n',
    b'{"schema":{"fields":[{"name":"k"},{"name":"x"}],"primaryKey":["k"]},"data":[{"k":7,"x":1},{"k":8,"x":3}]}',
    b'{"matrix_type":"sparse","rows":[{"id":"x"}],"columns":[{"id":"a","metadata":{"g":"u"}},{"id":"b"}],'
    b'"data":[[0,1,5]]}',
    b"3\n0333\n2\n$0333\n0\n\n\n2",
    b"[[0],[3,0],[4,5,0]]",
    b"\x93NUMPY\x01\x00\x3b\x00{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2),}\n\x00\x01\x01\x00",
]


def survives(data):
    """Raises on anything but a problem."""
    from lowdim.analysis.preview import PreviewOptions
    from lowdim.errors import Error
    from lowdim.methods import fit_pca, fit_pcoa
    from lowdim.server.tasks import fitting, measuring
    from lowdim.server.tasks.upload import Upload
    from lowdim.spool import Blob

    for options, task in (
        (fit_pca.PcaOptions, lambda upload: fitting.fit(fit_pca.fit_pca, upload, None)),
        (fit_pcoa.PcoaOptions, lambda upload: fitting.fit(fit_pcoa.fit_pcoa, upload, None)),
        (PreviewOptions, measuring.preview),
    ):
        with suppress(Error), warnings.catch_warnings(action="ignore"):
            task(Upload(options, Blob(data), query=QUERIES[len(data) % len(QUERIES)]))
    return True


if __name__ == "__main__":
    import tempfile
    from pathlib import Path

    import atheris

    with atheris.instrument_imports(include=["lowdim"]):
        from lowdim.io.readers import json_text, text_body
        from lowdim.server.tasks import warmup  # noqa: F401

    json_text.SMALL, json_text.CHUNK, text_body.BLOCK = 16, 8, 32  # Short inputs reach the code for long ones.
    corpus = Path(tempfile.mkdtemp())
    for number, seed in enumerate(SEEDS):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup(
        [*sys.argv, "-max_len=300", f"-artifact_prefix={corpus}/", str(corpus)], lambda data: survives(data) and None
    )
    atheris.Fuzz()
