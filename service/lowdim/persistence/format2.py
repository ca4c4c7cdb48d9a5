"""Model format 2: format 1 with any list of steps, and any metric. It is written only where format 1 falls short."""

from dataclasses import fields
from typing import Any

from typing_extensions import override

from lowdim.methods.model import Model
from lowdim.numerics.distances import METRICS
from lowdim.persistence.format1 import Format1, Tree
from lowdim.persistence.tree import Node
from lowdim.preprocessing.step import Step
from lowdim.preprocessing.steps import STEPS, TopFeatures


class FromNewerRelease(Exception):
    """A model names a step or a metric that this release does not have."""


class Format2(Format1):
    """A step is stored as its name and its fields, which may be numbers, text or arrays."""

    version = 2

    @override
    def holds(self, model: Model) -> bool:
        return True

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
    if (kind := TopFeatures if node.type == TopFeatures.name else STEPS.get(node.type)) is None:
        raise FromNewerRelease
    return kind(**{field.name: _read_field(node[field.name]) for field in fields(kind)})


def _read_field(node: Node) -> Any:
    return node.arrays[node.path] if isinstance(node.value, dict) else node.value
