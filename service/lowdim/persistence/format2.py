"""Model format 2: format 1 with any steps, any metric, and rotation. It is written only where format 1 falls short."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from typing_extensions import override

from lowdim.methods.model import Model
from lowdim.methods.pca import Pca
from lowdim.methods.rotated import Rotated, unrotated
from lowdim.methods.summary import Summary
from lowdim.numerics.distances import METRICS
from lowdim.persistence.format1 import Format1, Tree
from lowdim.persistence.tree import Node
from lowdim.preprocessing.steps import STEPS, Step


class FromNewerRelease(Exception):
    """A model names a step or a metric that this release does not have."""


class Format2(Format1):
    """A step is stored as its name and its fields, which may be numbers, text or arrays."""

    version = 2

    @override
    def holds(self, model: Model) -> bool:
        return True

    @override
    def write(self, model: Model) -> dict[str, Tree]:
        """A rotated model's PCA lies a level down, so that a program which knows no rotation fails to find it."""
        parts = super().write(unrotated(model))
        if isinstance(turned := model.ordination, Rotated):
            fit = {"components": turned.components, "rotation": turned.rotation, "principal": parts["fit"]}
            parts["fit"] = {"type": "Rotated", **fit}
        return parts

    @override
    def read(self, summary: Summary, parts: Mapping[str, Node]) -> Model:
        fit, k = parts["fit"], summary.n_components
        if fit.type != "Rotated":
            return super().read(summary, parts)
        model = super().read(summary, {**parts, "fit": fit["principal"].record("Pca")})
        assert isinstance(model.ordination, Pca)
        ordination = Rotated(fit["components"].texts(k), model.ordination, fit["rotation"].array(k, k))
        return replace(model, ordination=ordination)

    @override
    def write_steps(self, steps: tuple[Step, ...]) -> Tree:
        return {"steps": {str(at): {"type": step.name, **vars(step)} for at, step in enumerate(steps)}}

    @override
    def read_steps(self, features: Node) -> tuple[Step, ...]:
        return tuple(_read_step(features["steps"][str(at)]) for at in range(len(features["steps"].value)))

    @override
    def read_metric(self, node: Node) -> str:
        if node.text() not in METRICS:
            raise FromNewerRelease
        return node.text()


def _read_step(node: Node) -> Step:
    if node.type not in STEPS:
        raise FromNewerRelease
    kind = STEPS[node.type]
    return kind(**{field.name: _read_field(node[field.name]) for field in fields(kind)})


def _read_field(node: Node) -> Any:
    return node.arrays[node.path] if isinstance(node.value, dict) else node.value
