"""Operations that make a model."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lowdim.errors import TooLarge
from lowdim.io import sources
from lowdim.io.cells import CellReader
from lowdim.io.options import Expected, Reading
from lowdim.io.readers import inflated
from lowdim.io.reading import AT_ONCE, read_batches
from lowdim.io.writers import write_json
from lowdim.models import deriving, pca, pcoa, streaming, tables
from lowdim.models.features import origin_of
from lowdim.models.model import AnyModel, Model, pca_of
from lowdim.models.options import Fitting, PcaOptions, PcoaOptions, Storing
from lowdim.models.queries import DeriveOptions, UpdateOptions
from lowdim.models.summary import identity
from lowdim.persistence import model_file
from lowdim.persistence.container import Packed
from lowdim.resources import claim, claim_worker, report
from lowdim.server.tasks import inputs
from lowdim.server.tasks.call import Call, Created
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob, Spool
from lowdim.table import Table


def fit_pca(call: Call) -> Created:
    upload, options = call.unpack(PcaOptions)
    reference = _reference(call, options)
    if options.source:
        files = sources.Files.named(options.source, call.places, options)
        head = files.first_batch()
        scan = files.scan(Expected(head.columns, head.read_as.id_column))
        model = streaming.fit_in_parts(
            scan, head.columns, options, origin_of(head, options), inputs.metadata_of(upload, options)
        )
    else:
        model = _pca_of_upload(upload, options)
    return _created(deriving.aligned(model, reference) if reference else model, options)


def fit_pcoa(call: Call) -> Created:
    upload, options = call.unpack(PcoaOptions)
    reference = _reference(call, options)
    table, origin = inputs.samples_of(upload, options)
    model = pcoa.fit_pcoa(table, options, origin)
    return _created(deriving.aligned(model, reference) if reference else model, options)


def update(call: Call) -> Created:
    features = pca_of(call.model, "updates").features
    upload, options = call.unpack(UpdateOptions)
    growth = streaming.growth_of(call.model)
    reading = features.layout.applied_to(options)
    if options.source:
        scan = sources.Files.named(options.source, call.places, reading).scan(features.expected, growth.rows_seen)
    else:
        scan = _scan(upload.open_for(reading, features.expected), reading, features.expected, growth.rows_seen)
    addition = streaming.addition_to(call.model, scan, options, inputs.metadata_of(upload, options))
    created = _created(streaming.update(call.model, addition, options.name), options)
    return replace(created, again=partial(_update_again, _parked(addition), options)) if options.move_alias else created


def _update_again(addition: Blob, options: UpdateOptions, call: Call) -> Created:
    claim(memory=4 * addition.size, seconds=addition.size * 1e-9)
    return _created(streaming.update(call.model, pickle.loads(addition.data), options.name), options)


def _parked(value: object) -> Blob:
    """Keep a value of our own for a later call, without it passing through the server's memory."""
    spool = Spool()
    pickle.dump(value, spool, pickle.HIGHEST_PROTOCOL)
    return spool.finish()


def derive(call: Call) -> Created:
    upload, options = call.unpack(DeriveOptions)
    metadata = _parked(inputs.metadata_of(upload, Reading(na_values=tuple(call.model.fit.features.layout.na_values))))
    again = partial(_derive, metadata, options)
    return replace(again(call), again=again)


def _derive(metadata: Blob, options: DeriveOptions, call: Call) -> Created:
    claim(seconds=sum(part.size for part in call.model.parts.values()) * 4e-9)
    return _created(deriving.derive(call.model, options, pickle.loads(metadata.data)), options)


def import_model(call: Call) -> Created:
    options, model = call.options(Storing), model_file.read(inflated(call.body))
    summary = model.summary
    new = identity(summary.method, options.name or summary.name, parent=summary.parent)
    return _created(model.described(**new, options=summary.options | {"include": []}), options)


def repeat(call: Call) -> dict[str, list[Blob]]:
    """The tables in the reply that made this model, for a retry."""
    return _embedded(call.model)


def _reference(call: Call, options: Fitting) -> Packed | None:
    return None if options.align_to is None else call.referenced(options.align_to)


def _created(model: Model, options: Storing) -> Created:
    report(0.95)
    embedded = _embedded(model)
    return Created(Packed.of(model), embedded, options.alias, options.move_alias)


def _embedded(model: AnyModel) -> dict[str, list[Blob]]:
    return {
        name: write_json([tables.coordinates(model) if name == "coordinates" else tables.loadings(model.fit)])
        for name in model.summary.options["include"]
    }


def _pca_of_upload(upload: Upload, options: PcaOptions) -> Model:
    """In batches where that gives the same model and saves memory, or where the table cannot be held."""
    sheet = upload.open(options)
    count, width = sheet.shape
    tall = count > 2 * width and options.samples_in != "columns"
    divisible = tall and options.missing in ("error", "drop")
    long = divisible and width <= 2000 and count * width > 4 * AT_ONCE
    if options.keeps_rows or not (options.updatable or long):
        try:
            table, origin = inputs.features_of(upload, options, sheet)
            return pca.fit_pca(table, options, origin)
        except TooLarge as refusal:
            if not divisible:
                cure = " With missing=drop, a tall table is read in batches."
                raise refusal.reworded(refusal.detail + cure * tall) from None
    return _pca_in_batches(upload, sheet, options)


def _pca_in_batches(upload: Upload, sheet: CellReader, options: PcaOptions) -> Model:
    if sheet.shape[0] * sheet.shape[1] > AT_ONCE // 8:
        claim_worker(sheet.shape[0] * sheet.shape[1] * 2e-8)
    if options.keeps_rows:
        kept = (options.wanted.to_solve(sheet.shape[1]) + 2) * 8 * sheet.shape[0]
        claim(memory=1.2 * kept, cure=streaming.ROWS_CURE)
    head, metadata = next(read_batches(sheet, options)), inputs.metadata_of(upload, options)
    names, origin = head.columns, origin_of(head, options)
    del head
    scan = _scan(sheet, options, None, 0)
    model = streaming.fit_in_parts(scan, names, options, origin, metadata)
    return (
        streaming.with_rows(model, _batches(sheet, options, None, 0), options, metadata)
        if options.keeps_rows
        else model
    )


def _scan(sheet: CellReader, options: Reading, expected: Expected | None, before: int) -> streaming.Scan:
    return lambda tally: tally(_batches(sheet, options, expected, before))


def _batches(sheet: CellReader, options: Reading, expected: Expected | None, before: int) -> Iterator[Table]:
    done = 0
    for read in read_batches(sheet, options, expected):
        yield read.numbered_after(before)
        done += len(read)
        report(0.9 * min(1, done / sheet.shape[0]))
