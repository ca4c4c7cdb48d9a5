"""Operations that put new rows through a model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from lowdim.errors import InvalidOption
from lowdim.io import sources
from lowdim.io.layout.profile import without_na_values
from lowdim.io.options import Expected
from lowdim.io.readers import inflated
from lowdim.io.reading import read_batches
from lowdim.io.sinks import Sink
from lowdim.models import monitoring, projection, tables
from lowdim.models.model import Fit, pca_of
from lowdim.models.queries import InferOptions, InverseOptions, NewOutliersOptions, NewRows, TransformOptions
from lowdim.server.tasks import tensors
from lowdim.server.tasks.call import Call, Reply
from lowdim.server.tasks.upload import Upload, bare_table
from lowdim.table import Table, numbered


def transform(call: Call) -> Reply | Sink:
    """The coordinates; or, for a source, the sink that `transform_files` is to fill."""
    fit = call.model.fit
    if (
        not (call.query or fit.features.layout.na_values)
        and (table := bare_table(call.body, call.content_type)) is not None
    ):
        return call.reply([projection.transform(fit, table, call.options(TransformOptions))], None)
    upload, options = call.unpack(TransformOptions)
    if options.source or options.sink:
        places = sources.permitted(call.places)
        if not (options.source and options.sink):
            raise InvalidOption("source and sink go together: name the files to read, and a new folder to write.")
        return Sink.named(options.sink, places.sinks)
    return call.reply((_coordinates(fit, options, table) for table in _new_rows(upload, fit, options)), options.format)


def transform_files(sink: Sink, call: Call) -> dict[str, Any]:
    fit, (_, options) = call.model.fit, call.unpack(TransformOptions)
    files = sources.Files.named(options.source or "", call.places, fit.features.layout.applied_to(options), "new rows")
    return sink.fill(files, fit.features.expected, partial(_coordinates, fit, options))


def inverse_transform(call: Call) -> Reply:
    fit = pca_of(call.model, "rows back from coordinates")
    upload, options = call.unpack(InverseOptions)
    reads = read_batches(upload.open(options, "new rows"), options, Expected(fit.components))
    return call.reply((projection.inverse_transform(fit, read) for read in reads), options.format)


def outliers(call: Call) -> Reply:
    fit = pca_of(call.model, "outliers")
    upload, options = call.unpack(NewOutliersOptions)
    batches = _new_rows(upload, fit, options)
    return call.reply((monitoring.new_outliers(call.model, table, options) for table in batches), options.format)


def infer(call: Call) -> Reply:
    request = tensors.read(inflated(call.body), call.argument)
    fit, options = call.model.fit, NewRows(missing=call.options(InferOptions).missing)
    rows = without_na_values(request.rows, fit.features.layout.na_values)
    result = projection.transform(fit, Table(rows, numbered(len(rows)), numbered(rows.shape[1])), options)
    body, length = tensors.write(request, result.values, call.model.summary.id)
    return (
        Reply(body) if length is None else Reply(body, "application/octet-stream", {tensors.HEADER_LENGTH: str(length)})
    )


def _coordinates(fit: Fit, options: TransformOptions, table: Table) -> Table:
    return tables.of_components(projection.transform(fit, table, options), options.components)


def _new_rows(upload: Upload, fit: Fit, options: NewRows) -> Iterator[Table]:
    reading = fit.features.layout.applied_to(options)
    return (
        read
        for read in read_batches(
            upload.open_for(reading, fit.features.expected, "new rows"), reading, fit.features.expected
        )
    )
