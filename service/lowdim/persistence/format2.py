"""Model format 2: format 1 with any list of steps, any metric, sparse training rows and a tree.

It is written only where format 1 falls short.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from typing_extensions import override

from lowdim.matrix import Matrix, is_sparse
from lowdim.methods.model import Model
from lowdim.methods.pcoa import MetricPcoa
from lowdim.methods.summary import Summary
from lowdim.methods.unifrac_pcoa import UnifracPcoa
from lowdim.numerics.distances import METRICS
from lowdim.numerics.phylogeny import Phylogeny
from lowdim.persistence.format1 import Format1, Tree
from lowdim.persistence.tree import Node, require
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

    @override
    def read_training(self, node: Node, n: int, p: int) -> Matrix:
        training: Matrix = node.sparse(n, p) if node.type == "sparse" else node.array(n, p)
        return training

    @override
    def write(self, model: Model) -> dict[str, Tree]:
        parts = super().write(model)
        if isinstance(pcoa := model.ordination, UnifracPcoa):
            nodes = {"parents": pcoa.tree.parents, "lengths": pcoa.tree.lengths, "names": pcoa.tree.names}
            parts["fit"] |= {"tree": {"type": "Phylogeny", **nodes}, "tips": pcoa.tips}
        return parts

    @override
    def read(self, summary: Summary, parts: Mapping[str, Node]) -> Model:
        model = super().read(summary, parts)
        if isinstance(pcoa := model.ordination, MetricPcoa) and METRICS[pcoa.metric].on_branches:
            return replace(model, ordination=_with_tree(pcoa, parts["fit"]))
        return model


def _with_tree(pcoa: MetricPcoa, fit: Node) -> UnifracPcoa:
    node = fit["tree"].record("Phylogeny")
    parents = node["parents"].array(None, whole=True)
    tree = Phylogeny(parents, node["lengths"].array(len(parents)), node["names"].texts())
    require(tree.is_in_preorder() and len(tree.names) == len(tree.tips), node.path)
    require(is_sparse(pcoa.training), "fit.training")
    tips = fit["tips"].array(pcoa.training.shape[1], whole=True)
    require(((tips >= -1) & (tips < len(parents))).all(), "fit.tips")
    return UnifracPcoa(**vars(pcoa), tree=tree, tips=tips)


def _read_step(node: Node) -> Step:
    if (kind := TopFeatures if node.type == TopFeatures.name else STEPS.get(node.type)) is None:
        raise FromNewerRelease
    return kind(**{field.name: _read_field(node[field.name]) for field in fields(kind)})


def _read_field(node: Node) -> Any:
    return node.arrays[node.path] if isinstance(node.value, dict) else node.value
