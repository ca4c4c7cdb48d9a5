"""An upload as the samples that it asks to have analysed."""

from dataclasses import replace

import numpy as np

from lowdim.io.cells import CellReader
from lowdim.io.layout.square import as_square
from lowdim.io.options import Reading, Sampling
from lowdim.io.reading import read_whole
from lowdim.models import samples
from lowdim.models.features import Origin, origin_of
from lowdim.models.options import Measuring
from lowdim.resources import claim, report
from lowdim.server.tasks.upload import Upload
from lowdim.table import Table, require_samples


def metadata_of(upload: Upload, options: Reading) -> Table | None:
    if upload.metadata is None:
        return None
    reading = Reading(na_values=options.na_values)
    return read_whole(upload.metadata.open(reading, "metadata"), reading, "metadata")


def features_of(upload: Upload, options: Sampling, sheet: CellReader | None = None) -> tuple[Table, Origin]:
    read = read_whole(sheet or upload.open(options), options)
    table = samples.chosen(read, metadata_of(upload, options), options.exclude)
    report(0.3)
    return table, origin_of(table, options)


def samples_of(upload: Upload, options: Measuring) -> tuple[Table, Origin]:
    """Features if the options name a metric, else a square of distances."""
    if options.metric != "precomputed":
        return features_of(upload, options)
    read = read_whole(upload.open(options, "distances"), options, "distances")
    table, kept = samples.choose(as_square(read), metadata_of(upload, options), options.exclude)
    if kept is not None:
        require_samples(len(kept))
        claim(memory=2.1 * table.values.nbytes)
        rest = replace(table, values=table.values[:, :0]).rows(kept)
        table = replace(rest, values=table.values[np.ix_(kept, kept)], columns=rest.index)
    report(0.3)
    return table, origin_of(table, options, distances=True)
