"""How a table would be read, before anything is fitted."""

from dataclasses import replace

import numpy as np

from lowdim.io.options import Sampling
from lowdim.io.reading import read_whole
from lowdim.io.writers import dumps, write_json
from lowdim.models import cautions, samples
from lowdim.models.features import origin_of
from lowdim.models.summary import MOST_LABELS, first
from lowdim.server.tasks import inputs
from lowdim.server.tasks.call import Call, Reply
from lowdim.spool import Blob

HEAD_ROWS = 6


def preview(call: Call) -> Reply:
    upload, options = call.unpack(Sampling)
    sheet = upload.open(options, "distances")
    is_triangle = sheet.format in ("phylip", "triangle")
    read = read_whole(sheet if is_triangle else upload.open(options), options)
    table = samples.chosen(read, inputs.metadata_of(upload, options), options.exclude)
    is_distances = is_triangle or cautions.looks_like_distances(read.values)
    head = table.rows(slice(HEAD_ROWS)).select(range(min(MOST_LABELS, len(table.columns))))
    head = replace(head, metadata=dict(list(head.metadata.items())[:MOST_LABELS]))
    facts = {
        "input": origin_of(table, options).input.model_dump(),
        "n_samples": len(table),
        "n_features": len(table.columns),
        "is_distances": is_distances,
        "incomplete_rows": 0 if is_distances else int(np.count_nonzero(np.isnan(table.values).any(axis=1))),
        "label_like_features": first(cautions.label_like(table.values, table.columns)) if len(table) else [],
    }
    return Reply([Blob(dumps(facts)[:-1] + b',"head":'), *write_json([head]), Blob(b"}")])
