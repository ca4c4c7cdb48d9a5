"""Whether a model from outside holds together, so that it cannot fail later, once it is stored."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from lowdim.models import tables
from lowdim.models.model import Model, Pca, Pcoa
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.table import Numbered


def require_consistent(model: Model) -> Model:
    """Raises ValueError, or whatever reading its tables raises."""
    fit, rows, summary = model.fit, model.rows, model.summary
    width, count, kept = len(fit.features.names), summary.n_samples, len(fit.components)
    placer = fit.axes if isinstance(fit, Pca) else fit.placer
    shapes: list[tuple[Any, tuple[int, ...]]] = [(fit.eigenvalues, (kept,)), (fit.features.raw_means, (width,))]
    if isinstance(placer, PcaSolution):
        shapes += [(placer.vectors, (width, kept)), (placer.scaling.mean, (width,)), (placer.scaling.std, (width,))]
    else:
        shapes += [(placer.coordinates, (count, kept)), (placer.mean_squares, (count,))]
    if isinstance(fit, Pcoa):
        shapes += [(fit.training, (count, width)), (fit.arrows, (width, kept)), (fit.samples, (count,))]
    if rows is not None:
        shapes += [
            (rows.scores, (count, kept)),
            *((part, (count,)) for part in (rows.q, rows.labels, *rows.metadata.values())),
        ]
    if model.growth is not None:
        shapes += [(model.growth.factor.root[0], (width,)), (model.growth.factor.centre.mean, (width,))]
    fits = all(part is None or getattr(part, "shape", (len(part),)) == shape for part, shape in shapes)
    agrees = summary.components == fit.components and (summary.method == "pca") == isinstance(fit, Pca)
    if not (_is_a(model, Model) and fits and agrees and kept and (fit.eigenvalues > 0).all()):
        raise ValueError("the parts of the model do not fit together")
    tables.explained_variance(fit, whole=True)
    if fit.scaling is not None:
        tables.features(fit)
    return model


def _is_a(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_is_a(value, argument) for argument in arguments)
    if origin is Literal:
        return value in arguments
    if isinstance(value, Numbered | np.ndarray):
        return isinstance(value, origin)
    if is_dataclass(origin) and isinstance(value, origin):  # type: ignore[arg-type]
        hints = get_type_hints(origin)
        return all(_is_a(getattr(value, each.name), hints[each.name]) for each in fields(origin))
    if isinstance(value, list | dict) and arguments and isinstance(value, origin):
        items = value.values() if isinstance(value, dict) else {type(item): item for item in value}.values()
        return all(_is_a(item, arguments[-1]) for item in items)
    return isinstance(value, int | float if origin is float else origin)
