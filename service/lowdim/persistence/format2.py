"""Model format 2: format 1 with any steps, any metric, sparse training rows, a tree, a rotation, and noise.

It is written only where format 1 falls short.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from typing_extensions import override

from lowdim.matrix import Matrix, is_sparse
from lowdim.methods.model import Model
from lowdim.methods.pca import Pca
from lowdim.methods.pcoa import MetricPcoa
from lowdim.methods.rotated import Rotated, unrotated
from lowdim.methods.summary import Summary
from lowdim.methods.unifrac_pcoa import UnifracPcoa
from lowdim.numerics.distances import METRICS
from lowdim.numerics.phylogeny import Phylogeny
from lowdim.persistence.format1 import Format1
from lowdim.persistence.tree import Node, Tree, require
from lowdim.preprocessing.step import Step
from lowdim.preprocessing.steps import STEPS, TopFeatures


class FromNewerRelease(Exception):
    """A model names a step or a metric that this release does not have."""


class Format2(Format1):
    """A step is stored as its name and its fields, which may be numbers or arrays."""

    version = 2

    @override
    def holds(self, model: Model) -> bool:
        return True

    @override
    def write(self, model: Model) -> dict[str, Tree]:
        plain = unrotated(model)
        parts = super().write(plain)
        if isinstance(pcoa := plain.ordination, UnifracPcoa):
            nodes = {"parents": pcoa.tree.parents, "lengths": pcoa.tree.lengths, "names": pcoa.tree.names}
            parts["fit"] |= {"tree": {"type": "Phylogeny", **nodes}, "tips": pcoa.tips}
        if isinstance(pca := plain.ordination, Pca):
            parts["fit"]["noise"] = pca.noise
        if isinstance(turned := model.ordination, Rotated):
            # The PCA lies a level down, so that a program which knows no rotation fails to find it.
            fit = {"components": turned.components, "rotation": turned.rotation, "principal": parts["fit"]}
            parts["fit"] = {"type": "Rotated", **fit}
        return parts

    @override
    def read(self, summary: Summary, parts: Mapping[str, Node]) -> Model:
        fit, k = parts["fit"], summary.n_components
        plain = fit["principal"].record("Pca") if fit.type == "Rotated" else fit
        model = super().read(summary, {**parts, "fit": plain})
        ordination = model.ordination
        if isinstance(ordination, MetricPcoa) and METRICS[ordination.metric].on_branches:
            ordination = _with_tree(ordination, fit)
        if isinstance(ordination, Pca):
            ordination = replace(ordination, noise=plain["noise"].optional_array(None))
            if plain is not fit:
                ordination = Rotated(fit["components"].texts(k), ordination, fit["rotation"].array(k, k))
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

    @override
    def read_training(self, node: Node, n: int, p: int) -> Matrix:
        training: Matrix = node.sparse(n, p) if node.type == "sparse" else node.array(n, p)
        return training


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
    return kind(**{field.name: _read_field(node[field.name], field.type) for field in fields(kind)})


def _read_field(node: Node, kind: Any) -> Any:
    if kind is int:
        return node.count()
    if kind is float:
        return node.number()
    array = node.arrays[node.path]
    return node.array(*array.shape, whole=array.dtype.kind == "i")
