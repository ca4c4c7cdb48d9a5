"""Model format 1, as release 1.0.0 wrote it. Every name in quotes is stored, and must never change.

The part `limits`, and those in `optional_parts`, came later. Release 1.0.0 passes over them.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from typing import Any

from lowdim.io.plan import ReadPlan, carried
from lowdim.matrix import Matrix, is_sparse
from lowdim.methods.model import Model, UpdateState
from lowdim.methods.ordination import Ordination
from lowdim.methods.pca import Pca
from lowdim.methods.pcoa import DistancePcoa, EuclideanPcoa, MetricPcoa, Pcoa
from lowdim.methods.summary import Summary
from lowdim.methods.training_rows import TrainingRows
from lowdim.numerics.held_out import residual_width
from lowdim.numerics.impute import Imputer
from lowdim.numerics.limits import QDistribution
from lowdim.numerics.moments import Centre, ScatterRoot
from lowdim.numerics.scaling import Scaling
from lowdim.persistence import optional_parts
from lowdim.persistence.solutions import (
    Sizes,
    read_axes,
    read_scaled,
    read_scaling,
    write_axes,
    write_scaled,
    write_scaling,
)
from lowdim.persistence.tree import Columns, Node, Tree, require
from lowdim.preprocessing.missing import MissingCells
from lowdim.preprocessing.pipeline import DistancePipeline, Pipeline
from lowdim.preprocessing.step import Step
from lowdim.preprocessing.steps import CentredLogRatio, Hellinger, Log1p, Relative

_STEPS: dict[str, type[Step]] = {"log1p": Log1p, "relative": Relative, "hellinger": Hellinger, "clr": CentredLogRatio}
_WARNINGS = {"constant_features", "dropped_rows", "dominant_feature", "label_like_feature", "uneven_totals"}
_WARNINGS |= {"looks_like_distances", "not_converged", "negative_eigenvalues"}
_METRICS = ("braycurtis", "jaccard", "cityblock", "cosine", "correlation", "canberra", "chebyshev", "hamming")


class Format1:
    """Turns a model into trees, one for each part, and checks and reads such trees."""

    version = 1

    def holds(self, model: Model) -> bool:
        """Tell whether this format has names for all that is in a model."""
        ordination, options = model.ordination, model.summary.options
        needs_more = (
            options.get("similarity"),  # Release 1.0.0 would take its new rows for distances.
            options.get("metric", "precomputed") not in (*_METRICS, "euclidean", "precomputed"),
            [type(step) for step in model.pipeline.steps] not in ([], *([kind] for kind in _STEPS.values())),
            options.get("total"),
            any(warning.code not in _WARNINGS for warning in model.summary.warnings),
            type(ordination) not in (Pca, DistancePcoa, EuclideanPcoa, MetricPcoa),
            isinstance(ordination, MetricPcoa) and is_sparse(ordination.training),
            isinstance(ordination, Pca) and ordination.noise is not None,
        )
        return not any(needs_more)

    def write(self, model: Model) -> dict[str, Tree]:
        """Give the tree of each part that the model has."""
        parts = _write_ordination(model.ordination, self._write_features(model.pipeline))
        if (rows := model.rows) is not None:
            named = {"labels": rows.labels, "scores": rows.scores, "metadata": Columns(rows.metadata), "q": rows.q}
            parts["rows"] = {"type": "Rows", **named}
        if model.update_state:
            parts["growth"] = _write_growth(model.update_state)
        return parts | optional_parts.write(model)

    def read(self, summary: Summary, parts: Mapping[str, Node]) -> Model:
        """Give the model, as far as these parts hold it. Every shape is checked against the summary."""
        fit = parts["fit"]
        sizes = Sizes(summary.n_samples, summary.n_features or summary.n_samples, summary.n_components)
        require(min(sizes) > 0 and fit.type == {"pca": "Pca", "pcoa": "Pcoa"}[summary.method], "fit.type")
        ordination, scaling = (
            _read_pca(fit, parts.get("limits"), sizes) if fit.type == "Pca" else self._read_pcoa(fit, sizes)
        )
        require((scaling is None) == (summary.n_features is None), "n_features")
        pipeline = self._read_features(fit["features"].record("Features"), summary, scaling, sizes.p)
        rows = _read_rows(parts["rows"].record("Rows"), sizes, has_q=fit.type == "Pca") if "rows" in parts else None
        update_state = _read_growth(parts["growth"].record("Growth"), sizes) if "growth" in parts else None
        model = Model(summary, pipeline, ordination, rows, update_state)
        return optional_parts.added_to(model, parts)

    def write_steps(self, steps: tuple[Step, ...]) -> Tree:
        """Give the members of the record `Features` that hold the steps."""
        names = [name for step in steps for name, kind in _STEPS.items() if type(step) is kind]
        return {
            "preprocess": next(iter(names), "none"),
            "pseudocount": getattr(next(iter(steps), None), "pseudocount", 0),
        }

    def read_steps(self, features: Node) -> tuple[Step, ...]:
        """Undo `write_steps`."""
        name, pseudocount = features["preprocess"].choice(("none", *_STEPS)), features["pseudocount"].number(least=0)
        if name == "none":
            return ()
        return (CentredLogRatio(pseudocount) if name == "clr" else _STEPS[name](),)

    def read_metric(self, node: Node) -> str:
        """Give the name of a metric that keeps the training rows."""
        return str(node.choice(_METRICS))

    def read_training(self, node: Node, n: int, p: int) -> Matrix:
        """Give the training rows that a metric keeps."""
        return node.array(n, p)

    def _write_features(self, pipeline: Pipeline) -> Tree:
        plan, missing, imputer = pipeline.plan, pipeline.missing, pipeline.missing.imputer
        return {
            "type": "Features",
            "names": pipeline.inputs,
            "layout": {
                "type": "Layout",
                "id_column": plan.id_column,
                "other_columns": plan.metadata_columns,
                "na_values": list(plan.options.na_values),
            },
            "missing": missing.policy,
            "missing_counts": missing.counts,
            **self.write_steps(pipeline.steps),
            "raw_means": missing.means,
            "imputer": imputer
            and {
                "type": "Imputer",
                "center": imputer.center,
                "scale": imputer.scale,
                "vectors": imputer.vectors,
                "shrinkage": imputer.shrinkage,
            },
            "floors": missing.floors,
        }

    def _read_plan(self, features: Node, p: int, summary: Summary) -> ReadPlan:
        layout = features["layout"].record("Layout")
        id_column = layout["id_column"].text() if layout["id_column"] else None
        options = carried(summary.options | {"na_values": layout["na_values"].texts()}, vars(summary.input))
        others, annotations = layout["other_columns"].texts(), summary.input.annotation_columns
        return ReadPlan(features["names"].labels(p), id_column, others, annotations, options)

    def _read_features(self, node: Node, summary: Summary, scaling: Scaling | None, p: int) -> Pipeline:
        if scaling is None:
            return DistancePipeline(self._read_plan(node, p, summary), MissingCells("error"))
        steps = self.read_steps(node)
        if any(step.name == "top_features" for step in steps):  # The inputs are then more than the features.
            p = len(node["missing_counts"].array(None, whole=True))
        missing = MissingCells(
            node["missing"].choice(("error", "drop", "mean", "iterative")),
            counts=node["missing_counts"].array(p, whole=True),
            means=node["raw_means"].optional_array(p),
            imputer=_read_imputer(node["imputer"].record("Imputer"), p) if node["imputer"] else None,
            n_samples=scaling.n_samples,
            floors=node["floors"].optional_array(p),
        )
        return Pipeline(self._read_plan(node, p, summary), missing, steps).with_means(scaling.mean)

    def _read_pcoa(self, fit: Node, sizes: Sizes) -> tuple[Ordination, Scaling | None]:
        head = fit["components"].texts(sizes.k), fit["samples"].labels(sizes.n), fit["has_spectrum"].flag()
        if fit["metric"].value == "euclidean":
            axes = read_axes(fit["placer"], sizes)
            read_scaling(fit["scaling"], sizes)  # It is a copy, which release 1.0.0 reads.
            fit["arrows"].optional_array(sizes.p, sizes.k)
            return EuclideanPcoa(*head, axes), axes.scaling
        solution = read_scaled(fit["placer"].record("Scaled"), sizes)
        if not fit["metric"]:
            return DistancePcoa(*head, solution), None
        metric, scaling = self.read_metric(fit["metric"]), read_scaling(fit["scaling"], sizes)
        training, arrows = self.read_training(fit["training"], sizes.n, sizes.p), fit["arrows"].array(sizes.p, sizes.k)
        return MetricPcoa(*head, solution, metric, scaling, training, arrows), scaling


@singledispatch
def _write_ordination(ordination: Ordination, features: Tree) -> dict[str, Tree]:
    raise TypeError(f"format 1 has no {type(ordination).__name__}")


@_write_ordination.register
def _write_pca(pca: Pca, features: Tree) -> dict[str, Tree]:
    solution = pca.solution
    # Release 1.0.0 sets its Q limit from this.
    q_spread = {
        "type": "QSpread",
        "mean": solution.residual,
        "degrees": residual_width(solution) if solution.residual else 0.0,
    }
    fit = {"components": pca.components, "features": features, "axes": write_axes(solution), "whiten": pca.whiten}
    parts = {"fit": {"type": "Pca", **fit, "q_spread": q_spread}}
    if (limits := pca.q_distribution) is not None:
        parts["limits"] = {"type": "QDistribution", "ranks": limits.ranks, "values": limits.values}
    return parts


@_write_ordination.register
def _write_distance_pcoa(pcoa: DistancePcoa, features: Tree) -> dict[str, Tree]:
    return _write_pcoa(pcoa, features, write_scaled(pcoa.solution))


@_write_ordination.register
def _write_metric_pcoa(pcoa: MetricPcoa, features: Tree) -> dict[str, Tree]:
    of_features = {"scaling": write_scaling(pcoa.scaling), "training": pcoa.training, "arrows": pcoa.correlations}
    return _write_pcoa(pcoa, features, write_scaled(pcoa.solution), metric=pcoa.metric, **of_features)


@_write_ordination.register
def _write_euclidean_pcoa(pcoa: EuclideanPcoa, features: Tree) -> dict[str, Tree]:
    of_features = {"scaling": write_scaling(pcoa.solution.scaling), "arrows": pcoa.loadings()}
    return _write_pcoa(pcoa, features, write_axes(pcoa.solution), metric="euclidean", **of_features)


def _write_pcoa(pcoa: Pcoa, features: Tree, placer: Tree, **of_features: Any) -> dict[str, Tree]:
    fit = {"components": pcoa.components, "samples": pcoa.samples, "features": features, "placer": placer}
    absent = dict.fromkeys(("metric", "scaling", "training", "arrows"))
    return {"fit": {"type": "Pcoa", **fit, "has_spectrum": pcoa.has_spectrum, **absent, **of_features}}


def _read_pca(fit: Node, limits: Node | None, sizes: Sizes) -> tuple[Ordination, Scaling | None]:
    solution, q_distribution = read_axes(fit["axes"], sizes), None
    if limits is not None:
        ranks = limits.record("QDistribution")["ranks"].array(None, whole=True)
        q_distribution = QDistribution(ranks, limits["values"].array(len(ranks), sizes.k))
    elif solution.residual_width is None:  # It came from the rows' Q, where one bad cell can make it far too small.
        degrees = fit["q_spread"]["degrees"].number(least=0)
        solution = replace(solution, residual_width=max(degrees, solution.residual / solution.eigenvalues[-1]))
    return Pca(fit["components"].texts(sizes.k), solution, fit["whiten"].flag(), q_distribution), solution.scaling


def _read_imputer(node: Node, p: int) -> Imputer:
    shrinkage = node["shrinkage"].array(None)
    return Imputer(node["center"].array(p), node["scale"].array(p), node["vectors"].array(p, len(shrinkage)), shrinkage)


def _read_rows(node: Node, sizes: Sizes, *, has_q: bool) -> TrainingRows:
    labels, scores = node["labels"].labels(sizes.n), node["scores"].array(sizes.n, sizes.k)
    q = node["q"].array(sizes.n) if has_q else None
    return TrainingRows(labels, scores, node["metadata"].columns(sizes.n), q)


def _write_growth(state: UpdateState) -> Tree:
    centre = state.scatter.centre
    mean = {"type": "Centre", "count": centre.n_samples, "origin": centre.origin, "offset": centre.offset}
    factor = {"type": "Factor", "centre": mean, "root": state.scatter.root}
    return {"type": "Growth", "factor": factor, "rows_seen": state.n_read, "dropped": state.n_dropped}


def _read_growth(node: Node, sizes: Sizes) -> UpdateState:
    factor = node["factor"].record("Factor")
    mean = factor["centre"].record("Centre")
    require(mean["count"].count() == sizes.n, mean.path)
    centre = Centre(sizes.n, mean["origin"].array(sizes.p), mean["offset"].array(sizes.p))
    scatter = ScatterRoot(centre, factor["root"].array(None, sizes.p))
    return UpdateState(scatter, node["rows_seen"].count(least=sizes.n), node["dropped"].count())
