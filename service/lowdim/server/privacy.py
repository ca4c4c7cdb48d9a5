"""What a key that may not read a model is told when its rows are refused."""

import orjson

from lowdim import errors
from lowdim.errors import Error
from lowdim.persistence.container import PackedModel

_ABOUT_ROWS = (
    errors.DegenerateData,
    errors.DuplicateLabels,
    errors.FeatureMismatch,
    errors.InvalidDistances,
    errors.InvalidTable,
    errors.MissingValues,
)


def without_training_labels(problem: Error, model: PackedModel) -> Error:
    """Reword a refusal that may name training samples, which only a PCoA measures new rows against."""
    summary = orjson.loads(model.summary_json)
    if summary["method"] != "pcoa" or not isinstance(problem, _ABOUT_ROWS):
        return problem
    if summary["n_features"] is None:
        return _about_distances(type(problem), summary["n_samples"])
    if isinstance(problem, errors.DegenerateData):
        return errors.DegenerateData(
            "A row's distance to the training samples is undefined, as it is for one that is all zeros, or under some "
            "metrics constant. Leave it out.",
            problem.row,
        )
    return problem


def _about_distances(kind: type[Error], n_samples: int) -> Error:
    """The columns of new distances are the training samples, so no column is named."""
    return kind(
        f"Send each new sample's distances to all {n_samples:,} training samples, by their labels or in "
        "their order, with none missing or negative. A key that may read is told which are at fault."
    )
