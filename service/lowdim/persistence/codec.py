"""A model as trees, one for each part, in the newest format. Reading checks every type and shape.

Every name in quotes is stored. A change to one is a new `VERSION`, with a function in `upgrades`.
"""

from collections.abc import Mapping
from dataclasses import fields
from functools import singledispatch
from typing import Any, NamedTuple

from lowdim.errors import NotAvailable
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.matrix import Array, is_sparse
from lowdim.methods.model import Model, UpdateState
from lowdim.methods.ordination import Ordination
from lowdim.methods.pca import Pca
from lowdim.methods.pcoa import DistancePcoa, EuclideanPcoa, MetricPcoa, Pcoa
from lowdim.methods.rotated import Rotated
from lowdim.methods.summary import Summary, without_row_labels
from lowdim.methods.training_rows import TrainingRows
from lowdim.methods.unifrac_pcoa import UnifracPcoa
from lowdim.numerics.causes import LargestResiduals
from lowdim.numerics.distances import METRICS
from lowdim.numerics.gaps import Gaps
from lowdim.numerics.impute import Imputer
from lowdim.numerics.limits import QDistribution
from lowdim.numerics.moments import Centre, ScatterRoot
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.pcoa import PcoaSolution
from lowdim.numerics.phylogeny import Phylogeny
from lowdim.numerics.scaling import Scaling
from lowdim.persistence.tree import Columns, Inconsistent, Node, Tree, require
from lowdim.persistence.upgrades import UPGRADES
from lowdim.preprocessing.missing import MissingCells
from lowdim.preprocessing.pipeline import DistancePipeline, Pipeline
from lowdim.preprocessing.step import Step
from lowdim.preprocessing.steps import STEPS, TopFeatures

VERSION = 3
PARTS = ("fit", "rows", "growth", "limits", "gaps", "causes", "annotations")

Nodes = Mapping[str, Node]
"""The parts that were loaded, by name."""


class Sizes(NamedTuple):
    """The counts of samples, of features (for distances, of samples again) and of components."""

    n: int
    p: int
    k: int


def write(model: Model) -> dict[str, Tree]:
    """The tree of each part that the model has."""
    parts = {"fit": _write_ordination(model.ordination) | _write_pipeline(model.pipeline)}
    if isinstance(model.ordination, Pca | Rotated) and (limits := model.ordination.q_distribution) is not None:
        parts["limits"] = {"type": "QDistribution", "ranks": limits.ranks, "values": limits.values}
    if model.rows is not None:
        parts |= _write_rows(model.rows)
    if model.update_state:
        parts["growth"] = _write_growth(model.update_state)
    if model.feature_metadata:
        parts["annotations"] = {"type": "Annotations", "columns": Columns(model.feature_metadata)}
    return parts


def read(version: int, summary_json: bytes, parts: Nodes) -> Model:
    """The model, as far as these parts hold it, from any format so far."""
    require_known(version)
    summary = Summary.model_validate_json(summary_json)
    summary = summary.model_copy(update={"options": without_row_labels(summary.options)})
    for older in range(version, VERSION):
        parts = UPGRADES[older](parts, summary)

    fit, is_pca = parts["fit"], summary.method == "pca"
    sizes = Sizes(summary.n_samples, summary.n_features or summary.n_samples, summary.n_components)
    require(min(sizes) > 0 and fit.type == ("Pca" if is_pca else "Pcoa"), "fit.type")
    ordination, scaling = _read_pca(fit, parts.get("limits"), sizes) if is_pca else _read_pcoa(fit, sizes)
    require((scaling is None) == (summary.n_features is None), "n_features")
    pipeline = _read_pipeline(fit, scaling, sizes.p)
    rows = _read_rows(parts, sizes, has_q=is_pca) if "rows" in parts else None
    update_state = _read_growth(parts["growth"], sizes) if "growth" in parts else None
    annotations = parts["annotations"]["columns"].columns(sizes.p) if "annotations" in parts else {}
    return Model(summary, pipeline, ordination, rows, update_state, annotations)


def require_known(version: int) -> None:
    """Refuse a model of a newer release, before anything of it is read."""
    if version > VERSION:
        raise NotAvailable(
            f"The model is of format {version}, from a newer release. This one reads up to {VERSION}. Upgrade lowdim."
        )


def _of_newer_release(what: str) -> NotAvailable:
    return NotAvailable(f"The model uses {what} of a newer release. Upgrade lowdim.")


# The pipeline, which is two members of the part `fit`


def _write_pipeline(pipeline: Pipeline) -> Tree:
    missing = pipeline.missing
    features = {
        "type": "Features",
        "missing": missing.policy,
        "missing_counts": missing.counts,
        "raw_means": missing.means,
        "imputer": missing.imputer and _write_imputer(missing.imputer),
        "floors": missing.floors,
        "steps": {str(at): {"type": step.name, **vars(step)} for at, step in enumerate(pipeline.steps)},
    }
    return {"plan": _write_plan(pipeline.plan), "features": features}


def _read_pipeline(fit: Node, scaling: Scaling | None, p: int) -> Pipeline:
    node = fit["features"].record("Features")
    if scaling is None:
        return DistancePipeline(_read_plan(fit["plan"], p), MissingCells("error"))
    steps = tuple(_read_step(node["steps"][str(at)]) for at in range(len(node["steps"].members())))
    if any(isinstance(step, TopFeatures) for step in steps):  # The inputs are then more than the features.
        p = len(node["missing_counts"].array(None, whole=True))
    missing = MissingCells(
        node["missing"].choice(("error", "drop", "mean", "iterative")),
        counts=node["missing_counts"].array(p, whole=True),
        means=node["raw_means"].optional_array(p),
        imputer=_read_imputer(node["imputer"], p) if node["imputer"] else None,
        n_samples=scaling.n_samples,
        floors=node["floors"].optional_array(p),
    )
    return Pipeline(_read_plan(fit["plan"], p), missing, steps).with_means(scaling.mean)


def _write_plan(plan: ReadPlan) -> Tree:
    return {
        "type": "Plan",
        "features": plan.features,
        "id_column": plan.id_column,
        "metadata_columns": plan.metadata_columns,
        "annotation_columns": plan.annotation_columns,
        "options": plan.options.model_dump(mode="json", exclude_unset=True),
    }


def _read_plan(node: Node, p: int) -> ReadPlan:
    return ReadPlan(
        features=node.record("Plan")["features"].labels(p),
        id_column=node["id_column"].text() if node["id_column"] else None,
        metadata_columns=node["metadata_columns"].texts(),
        annotation_columns=node["annotation_columns"].texts(),
        options=_read_options(node["options"]),
    )


def _read_options(node: Node) -> Reading:
    if node.members().keys() - Reading.model_fields.keys():
        raise _of_newer_release("an option")
    try:
        return Reading.model_validate(node.value)
    except ValueError:
        raise Inconsistent(node.path) from None


def _write_imputer(imputer: Imputer) -> Tree:
    axes = {"vectors": imputer.vectors, "shrinkage": imputer.shrinkage}
    return {"type": "Imputer", "center": imputer.center, "scale": imputer.scale, **axes}


def _read_imputer(node: Node, p: int) -> Imputer:
    shrinkage = node.record("Imputer")["shrinkage"].array(None)
    return Imputer(node["center"].array(p), node["scale"].array(p), node["vectors"].array(p, len(shrinkage)), shrinkage)


def _read_step(node: Node) -> Step:
    """A step is stored as its name and its fields, which are numbers or arrays."""
    if (kind := TopFeatures if node.type == TopFeatures.name else STEPS.get(node.type)) is None:
        raise _of_newer_release("a step")
    return kind(**{field.name: _read_field(node[field.name], field.type) for field in fields(kind)})


def _read_field(node: Node, kind: Any) -> Any:
    if kind is int:
        return node.count()
    if kind is float:
        return node.number()
    array = node.arrays[node.path]
    return node.array(*array.shape, whole=array.dtype.kind == "i")


# The ordination, which is the rest of the part `fit`. Its readers also give the features' scaling, if there is one


@singledispatch
def _write_ordination(ordination: Ordination) -> Tree:
    raise TypeError(f"the format has no {type(ordination).__name__}")


@_write_ordination.register
def _write_pca(pca: Pca) -> Tree:
    numbers = {"axes": _write_axes(pca.solution), "whiten": pca.whiten, "noise": pca.noise, "rotation": None}
    return {"type": "Pca", "components": pca.components, **numbers}


@_write_ordination.register
def _write_rotated(rotated: Rotated) -> Tree:
    return _write_pca(rotated.principal) | {"components": rotated.components, "rotation": rotated.rotation}


def _read_pca(fit: Node, limits: Node | None, sizes: Sizes) -> tuple[Ordination, Scaling | None]:
    solution, q_distribution = _read_axes(fit["axes"], sizes), None
    if limits is not None:
        ranks = limits.record("QDistribution")["ranks"].array(None, whole=True)
        q_distribution = QDistribution(ranks, limits["values"].array(len(ranks), sizes.k))
    components, rotation = fit["components"].texts(sizes.k), fit["rotation"].optional_array(sizes.k, sizes.k)
    names = components if rotation is None else Pca.usual_names(sizes.k)
    pca = Pca(names, solution, fit["whiten"].flag(), q_distribution, noise=fit["noise"].optional_array(None))
    return pca if rotation is None else Rotated(components, pca, rotation), solution.scaling


@_write_ordination.register
def _write_euclidean_pcoa(pcoa: EuclideanPcoa) -> Tree:
    return _write_pcoa(pcoa, _write_axes(pcoa.solution), "euclidean")


@_write_ordination.register
def _write_distance_pcoa(pcoa: DistancePcoa) -> Tree:
    return _write_pcoa(pcoa, _write_scaled(pcoa.solution), None)


@_write_ordination.register
def _write_metric_pcoa(pcoa: MetricPcoa) -> Tree:
    of_features = {"scaling": _write_scaling(pcoa.scaling), "training": pcoa.training, "arrows": pcoa.correlations}
    return _write_pcoa(pcoa, _write_scaled(pcoa.solution), pcoa.metric) | of_features


@_write_ordination.register
def _write_unifrac_pcoa(pcoa: UnifracPcoa) -> Tree:
    tree = {"type": "Phylogeny", "parents": pcoa.tree.parents, "lengths": pcoa.tree.lengths, "names": pcoa.tree.names}
    return _write_metric_pcoa(pcoa) | {"tree": tree, "tips": pcoa.tips}


def _write_pcoa(pcoa: Pcoa, placer: Tree, metric: str | None) -> Tree:
    names = {"components": pcoa.components, "samples": pcoa.samples}
    return {"type": "Pcoa", **names, "has_spectrum": pcoa.has_spectrum, "placer": placer, "metric": metric}


def _read_pcoa(fit: Node, sizes: Sizes) -> tuple[Ordination, Scaling | None]:
    head = fit["components"].texts(sizes.k), fit["samples"].labels(sizes.n), fit["has_spectrum"].flag()
    metric = fit["metric"].text() if fit["metric"] else None
    if metric == "euclidean":
        axes = _read_axes(fit["placer"], sizes)
        return EuclideanPcoa(*head, axes), axes.scaling
    solution = _read_scaled(fit["placer"], sizes)
    if metric is None:
        return DistancePcoa(*head, solution), None
    if metric not in METRICS:
        raise _of_newer_release("a metric")
    scaling, rows = _read_scaling(fit["scaling"], sizes), fit["training"]
    training = rows.sparse(sizes.n, sizes.p) if rows.type == "sparse" else rows.array(sizes.n, sizes.p)
    pcoa = MetricPcoa(*head, solution, metric, scaling, training, fit["arrows"].array(sizes.p, sizes.k))
    return _with_tree(pcoa, fit) if METRICS[metric].on_branches else pcoa, scaling


def _with_tree(pcoa: MetricPcoa, fit: Node) -> UnifracPcoa:
    node = fit["tree"].record("Phylogeny")
    parents = node["parents"].array(None, whole=True)
    tree = Phylogeny(parents, node["lengths"].array(len(parents)), node["names"].texts())
    require(tree.is_in_preorder() and len(tree.names) == len(tree.tips), node.path)
    require(is_sparse(pcoa.training), "fit.training")
    tips = fit["tips"].array(pcoa.training.shape[1], whole=True)
    require(((tips >= -1) & (tips < len(parents))).all(), "fit.tips")
    return UnifracPcoa(**vars(pcoa), tree=tree, tips=tips)


def _write_scaling(scaling: Scaling) -> Tree:
    moments = {"count": scaling.n_samples, "mean": scaling.mean, "std": scaling.std}
    return {"type": "Scaling", **moments, "centred": scaling.centred, "scaled": scaling.scaled}


def _read_scaling(node: Node, sizes: Sizes) -> Scaling:
    require(node.record("Scaling")["count"].count(least=2) == sizes.n, node.path)
    mean, std = node["mean"].array(sizes.p), node["std"].array(sizes.p)
    return Scaling(sizes.n, mean, std, node["centred"].flag(), node["scaled"].flag())


def _write_axes(solution: PcaSolution) -> Tree:
    return {
        "type": "Axes",
        "scaling": _write_scaling(solution.scaling),
        "vectors": solution.vectors,
        "spectrum": solution.spectrum,
        "residual": solution.residual,
        "residual_width": solution.residual_width,
    }


def _read_axes(node: Node, sizes: Sizes) -> PcaSolution:
    width = node.record("Axes")["residual_width"].number() if node["residual_width"] else None
    return PcaSolution(
        _read_scaling(node["scaling"], sizes),
        node["vectors"].array(sizes.p, sizes.k),
        _read_spectrum(node, sizes.k, most=min(sizes.n, sizes.p)),
        node["residual"].number(least=0),
        None if width is None or width < 0 else width,
    )


def _write_scaled(solution: PcoaSolution) -> Tree:
    """The numbers of classical scaling."""
    return {
        "type": "Scaled",
        "coordinates": solution.coordinates,
        "spectrum": solution.spectrum,
        "lowest": solution.lowest,
        "mean_squares": solution.mean_squares,
        "correction": solution.correction,
        "constant": solution.constant,
    }


def _read_scaled(node: Node, sizes: Sizes) -> PcoaSolution:
    return PcoaSolution(
        node.record("Scaled")["coordinates"].array(sizes.n, sizes.k),
        _read_spectrum(node, sizes.k, most=sizes.n),
        node["lowest"].number(),
        node["mean_squares"].array(sizes.n),
        node["correction"].choice(("none", "lingoes", "cailliez")),
        node["constant"].number(least=0),
    )


def _read_spectrum(node: Node, k: int, most: int) -> Array:
    spectrum = node["spectrum"].array(None)
    require(k <= len(spectrum) <= most and (spectrum[:k] > 0).all(), f"{node.path}.spectrum")
    return spectrum


# The training rows: the parts `rows`, `gaps` and `causes`


def _write_rows(rows: TrainingRows) -> dict[str, Tree]:
    named = {"labels": rows.labels, "scores": rows.scores, "metadata": Columns(rows.metadata), "q": rows.q}
    parts: dict[str, Tree] = {"rows": {"type": "Rows", **named}}
    if gaps := rows.gaps:
        measures = {"scores": gaps.scores, "q": gaps.q, "q_shares": gaps.q_shares}
        parts["gaps"] = {"type": "Gaps", "positions": gaps.positions, "counts": gaps.n_missing, **measures}
    if kept := rows.residuals:
        parts["causes"] = {"type": "Residuals", "rows": kept.rows, "features": kept.features, "values": kept.values}
    return parts


def _read_rows(parts: Nodes, sizes: Sizes, *, has_q: bool) -> TrainingRows:
    node = parts["rows"].record("Rows")
    return TrainingRows(
        node["labels"].labels(sizes.n),
        node["scores"].array(sizes.n, sizes.k),
        node["metadata"].columns(sizes.n),
        node["q"].array(sizes.n) if has_q else None,
        gaps=_read_gaps(parts["gaps"], sizes) if "gaps" in parts else None,
        residuals=_read_causes(parts["causes"], sizes) if "causes" in parts else None,
    )


def _read_gaps(node: Node, sizes: Sizes) -> Gaps:
    at = _read_positions(node.record("Gaps")["positions"], sizes.n, None)
    counts, scores = node["counts"].array(len(at), whole=True), node["scores"].array(len(at), sizes.k)
    return Gaps(at, counts, scores, node["q"].array(len(at)), node["q_shares"].array(len(at)))


def _read_causes(node: Node, sizes: Sizes) -> LargestResiduals:
    rows = _read_positions(node.record("Residuals")["rows"], sizes.n, None)
    features = _read_positions(node["features"], sizes.p, len(rows), None)
    return LargestResiduals(rows, features, node["values"].array(*features.shape))


def _read_positions(node: Node, count: int, *shape: int | None) -> Array:
    at = node.array(*shape, whole=True)
    require(((at >= 0) & (at < count)).all(), node.path)
    return at


# What an update needs: the part `growth`


def _write_growth(state: UpdateState) -> Tree:
    centre = state.scatter.centre
    mean = {"type": "Centre", "count": centre.n_samples, "origin": centre.origin, "offset": centre.offset}
    factor = {"type": "Factor", "centre": mean, "root": state.scatter.root}
    return {"type": "Growth", "factor": factor, "rows_seen": state.n_read, "dropped": state.n_dropped}


def _read_growth(node: Node, sizes: Sizes) -> UpdateState:
    factor = node.record("Growth")["factor"].record("Factor")
    mean = factor["centre"].record("Centre")
    require(mean["count"].count() == sizes.n, mean.path)
    centre = Centre(sizes.n, mean["origin"].array(sizes.p), mean["offset"].array(sizes.p))
    scatter = ScatterRoot(centre, factor["root"].array(None, sizes.p))
    return UpdateState(scatter, node["rows_seen"].count(least=sizes.n), node["dropped"].count())
