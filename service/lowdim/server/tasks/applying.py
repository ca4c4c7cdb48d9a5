"""Tasks that put new rows through a model."""

from functools import partial
from typing import Any

from lowdim.analysis import keeping, projection
from lowdim.analysis.outliers import (
    Monitoring,
    NewOutliersOptions,
    OutliersQuery,
    judging_axes,
    new_outliers,
    training_outliers,
)
from lowdim.analysis.projection import InverseOptions, TransformOptions
from lowdim.errors import InvalidOption
from lowdim.io.readers import inflated
from lowdim.io.roots import permitted
from lowdim.io.schema import without_na_values
from lowdim.io.sinks import Sink
from lowdim.labels import numbered
from lowdim.methods.model import Model
from lowdim.options import parse_options
from lowdim.persistence.container import PackedModel
from lowdim.preprocessing.options import Filling, NewRows
from lowdim.server.tasks import reading, tensors
from lowdim.server.tasks.replies import Reply, encoder_for
from lowdim.server.tasks.upload import Upload
from lowdim.table import Table


def inverse_transform(packed: PackedModel, upload: Upload[InverseOptions]) -> Reply:
    """Give the rows that uploaded coordinates stand for."""
    dataset, options = upload.unpack(packed.model.pipeline)
    rows = projection.inverse_transform(packed.model, dataset, options)
    return Reply.of(rows, encoder_for(options.format, upload.accept))


def check_rows(packed: PackedModel, upload: Upload[NewOutliersOptions]) -> Reply:
    """Judge uploaded rows."""
    dataset, options = upload.unpack(packed.model.pipeline)
    reply = Reply.of(new_outliers(packed.model, dataset, options), encoder_for(options.format, upload.accept))
    return _with_components(reply, packed.model, options)


def check_training_rows(query: OutliersQuery, accept: str, packed: PackedModel) -> Reply:
    """Judge the rows of the fit."""
    return _with_components(reading.table(training_outliers, query, accept, packed), packed.model, query)


def _with_components(reply: Reply, model: Model, options: Monitoring) -> Reply:
    reply.headers["x-components"] = str(len(judging_axes(model, options.n_components).eigenvalues))
    return reply


def transform(packed: PackedModel, upload: Upload[TransformOptions]) -> Reply | Sink:
    """Give the coordinates of uploaded rows; or, for a source, the sink that `transform_files` is to fill."""
    model = packed.model
    dataset, options = upload.unpack(model.pipeline)
    if not (options.source or options.sink):
        return Reply.of(projection.transform(model, dataset, options), encoder_for(options.format, upload.accept))
    roots = permitted(upload.roots)
    if not (options.source and options.sink):
        raise InvalidOption("source and sink go together: name the files to read, and a new folder to write.")
    if options.samples:
        raise InvalidOption("A sink takes every row of its source. Leave out samples.")
    return Sink.named(options.sink, roots.sinks)


def transform_files(packed: PackedModel, upload: Upload[TransformOptions], sink: Sink) -> dict[str, Any]:
    """Fill a sink with the coordinates of a source's rows."""
    model, (dataset, options) = packed.model, upload.unpack()
    files = dataset.files(options.source or "", model.pipeline.plan.applied_to(options), "new rows")
    files = files.read_by(model.pipeline.plan)
    types = keeping.types_of(files.first_batch()) if options.keep_columns else {}
    return sink.fill(files, partial(_for_sink, model, options, types), packed.id)


def tensor_widths(packed: PackedModel) -> tuple[str, int, int]:
    """Give a model's method, and the lengths of the rows that `infer` takes and gives."""
    model = packed.model
    return model.summary.method, len(model.pipeline.inputs), model.summary.n_components


def _for_sink(model: Model, options: TransformOptions, types: dict[str, Any], batch: Table) -> Table:
    return keeping.with_kept_as(types, projection.transform_batch(model, options, batch))


def infer(packed: PackedModel, upload: Upload[Filling], header_length: str | None, encoding: str | None) -> Reply:
    """Give the coordinates of a tensor's rows, by the Open Inference Protocol."""
    model = packed.model
    if header_length == "0":  # Bare numbers may begin with any bytes, so only the header can say that they are gzipped.
        content = inflated(upload.body) if "gzip" in (encoding or "").lower() else upload.body
        request = tensors.read_raw(content, len(model.pipeline.inputs))
    else:
        request = tensors.read(inflated(upload.body), header_length)
    rows = without_na_values(request.rows, model.pipeline.plan.options.na_values)
    upload.query_options()  # Of all the options for new rows, it refuses those that a tensor has no use for.
    options = parse_options(NewRows, upload.query, {})
    coordinates = model.project(Table(rows, numbered(len(rows)), numbered(rows.shape[1])), options)
    body, length = tensors.write(request, coordinates.values, packed.id)
    if length is None:
        return Reply(body)
    return Reply(body, "application/octet-stream", {tensors.HEADER_LENGTH: str(length)})
