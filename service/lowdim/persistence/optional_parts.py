"""The parts of a stored model that came after release 1.0.0, which passes over them. Their names must never change."""

from collections.abc import Mapping
from dataclasses import replace

from lowdim.matrix import Array
from lowdim.methods.model import Model
from lowdim.numerics.causes import LargestResiduals
from lowdim.numerics.gaps import Gaps
from lowdim.persistence.tree import Columns, Node, Tree, require


def write(model: Model) -> dict[str, Tree]:
    """Give those of the parts `gaps`, `causes` and `annotations` that a model has."""
    parts: dict[str, Tree] = {}
    if gaps := model.rows and model.rows.gaps:
        measures = {"scores": gaps.scores, "q": gaps.q, "q_shares": gaps.q_shares}
        parts["gaps"] = {"type": "Gaps", "positions": gaps.positions, "counts": gaps.n_missing, **measures}
    if kept := model.rows and model.rows.residuals:
        parts["causes"] = {"type": "Residuals", "rows": kept.rows, "features": kept.features, "values": kept.values}
    if model.feature_metadata:
        parts["annotations"] = {"type": "Annotations", "columns": Columns(model.feature_metadata)}
    return parts


def added_to(model: Model, parts: Mapping[str, Node]) -> Model:
    """Give the model with those of the parts that were loaded."""
    summary, rows, n_features = model.summary, model.rows, len(model.pipeline.features)
    if rows and "gaps" in parts:
        rows = replace(rows, gaps=_read_gaps(parts["gaps"].record("Gaps"), summary.n_samples, summary.n_components))
    if rows and "causes" in parts:
        rows = replace(rows, residuals=_read_causes(parts["causes"].record("Residuals"), summary.n_samples, n_features))
    described = parts["annotations"]["columns"].columns(n_features) if "annotations" in parts else {}
    return replace(model, rows=rows, feature_metadata=described)


def _read_gaps(node: Node, n_samples: int, n_components: int) -> Gaps:
    at = _positions(node["positions"], n_samples, None)
    counts, scores = node["counts"].array(len(at), whole=True), node["scores"].array(len(at), n_components)
    return Gaps(at, counts, scores, node["q"].array(len(at)), node["q_shares"].array(len(at)))


def _read_causes(node: Node, n_samples: int, n_features: int) -> LargestResiduals:
    rows = _positions(node["rows"], n_samples, None)
    features = _positions(node["features"], n_features, len(rows), None)
    return LargestResiduals(rows, features, node["values"].array(*features.shape))


def _positions(node: Node, count: int, *shape: int | None) -> Array:
    at = node.array(*shape, whole=True)
    require(((at >= 0) & (at < count)).all(), node.path)
    return at
