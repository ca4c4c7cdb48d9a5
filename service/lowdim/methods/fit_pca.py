"""From a dataset and options to a PCA, in memory or in parts."""

from lowdim.errors import InvalidTable, TooLarge
from lowdim.io.cells import CellReader
from lowdim.io.dataset import Batches, Dataset
from lowdim.io.plan import ReadPlan
from lowdim.io.reading import AT_ONCE
from lowdim.matrix import is_sparse
from lowdim.methods import incremental
from lowdim.methods.deriving import aligned
from lowdim.methods.model import Model
from lowdim.methods.pca import PcaOptions, fit_table
from lowdim.resources import reserve


def fit_pca(dataset: Dataset, options: PcaOptions, reference: Model | None = None) -> Model:
    """Fit a PCA, whose signs follow those of `reference` if there is one."""
    model = _pca_of_files(dataset, options.source, options) if options.source else _pca_of_data(dataset, options)
    return aligned(model, reference) if reference else model


def _pca_of_files(dataset: Dataset, source: str, options: PcaOptions) -> Model:
    files = dataset.files(source, options)
    head = files.first_batch()
    if head.read_as.samples_in == "columns" and not is_sparse(head.values):
        raise InvalidTable(
            "The first file seems to have its samples in columns, and those of a source must have them in rows. "
            "Send it as the body, or set samples_in=rows if that is how it lies.",
            fixes=[{"samples_in": "rows"}],
        )
    files = files.read_by(ReadPlan.of(head, options))
    parts = files.numbered() if options.chooses_samples else files
    return incremental.fit_parts(parts, dataset.described(head), dataset.sample_choice(options), options)


def _pca_of_data(dataset: Dataset, options: PcaOptions) -> Model:
    """Read the table in batches where that gives the same model and saves memory, or where it cannot be held."""
    reader = dataset.open(options)
    n_rows, n_columns = reader.shape
    is_tall = n_rows > 2 * n_columns and options.samples_in != "columns" and not (reader.is_sparse or options.pivot)
    is_divisible = is_tall and not options.needs_all_rows
    is_long = is_divisible and n_columns <= 2000 and n_rows * n_columns > 4 * AT_ONCE
    if options.keeps_rows or not (options.updatable or is_long):
        try:
            return fit_table(dataset.samples(options, reader), options)
        except TooLarge as refusal:
            if not is_divisible:
                cure = f" A tall table would be read in batches, but {options.needs_all_rows}." if is_tall else ""
                raise refusal.reworded(refusal.detail + cure) from None
    return _pca_in_batches(dataset, reader, options)


def _pca_in_batches(dataset: Dataset, reader: CellReader, options: PcaOptions) -> Model:
    n_rows, n_columns = reader.shape
    if options.keeps_rows:
        reserve(1.2 * 8 * n_rows * (options.selection.to_solve(n_columns) + 2), incremental.ROWS_CURE)
    batches, choice = Batches(reader, options), dataset.sample_choice(options)
    model = incremental.fit_parts(batches, dataset.described(next(iter(batches))), choice, options)
    return incremental.with_rows(model, batches, choice) if options.keeps_rows else model
