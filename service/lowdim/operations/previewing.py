"""How a table would be read, before anything is fitted."""

from dataclasses import replace

import numpy as np

from lowdim.formats.reading import read_whole
from lowdim.formats.writers import dumps, write_json
from lowdim.models import cautions, samples
from lowdim.models.options import Sampling
from lowdim.models.summary import MOST_LABELS, first
from lowdim.operations import inputs
from lowdim.operations.call import Call, Reply
from lowdim.spool import Blob

HEAD_ROWS = 6


def preview(call: Call) -> Reply:
    upload, options = call.unpack(Sampling)
    sheet = upload.open(options, "distances")
    is_triangle = sheet.format in ("phylip", "triangle")
    read = read_whole(sheet if is_triangle else upload.open(options), options)
    table = samples.chosen(read.table, inputs.metadata_of(upload, options), options.exclude)
    is_distances = is_triangle or cautions.looks_like_distances(read.table.values)
    head = table.rows(slice(HEAD_ROWS)).select(range(min(MOST_LABELS, len(table.columns))))
    head = replace(head, metadata=dict(list(head.metadata.items())[:MOST_LABELS]))
    facts = {
        "input": replace(read, table=table).origin.input.model_dump(),
        "n_samples": len(table),
        "n_features": len(table.columns),
        "is_distances": is_distances,
        "incomplete_rows": 0 if is_distances else int(np.count_nonzero(np.isnan(table.values).any(axis=1))),
        "label_like_features": first(cautions.label_like(table.values, table.columns)) if len(table) else [],
    }
    return Reply([Blob(dumps(facts)[:-1] + b',"head":'), *write_json([head]), Blob(b"}")])
