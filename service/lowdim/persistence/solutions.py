"""The records of fitted numbers, as release 1.0.0 wrote them. Every name in quotes is stored, and must never change."""

from typing import NamedTuple

from lowdim.matrix import Array
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.pcoa import PcoaSolution
from lowdim.numerics.scaling import Scaling
from lowdim.persistence.tree import Node, Tree, require


class Sizes(NamedTuple):
    """The counts of samples, of features (for distances, of samples again) and of components."""

    n: int
    p: int
    k: int


def write_scaling(scaling: Scaling) -> Tree:
    """Give the record of how the features are centred and scaled."""
    moments = {"count": scaling.n_samples, "mean": scaling.mean, "std": scaling.std}
    return {"type": "Scaling", **moments, "centred": scaling.centred, "scaled": scaling.scaled}


def read_scaling(node: Node, sizes: Sizes) -> Scaling:
    """Undo `write_scaling`."""
    require(node.record("Scaling")["count"].count(least=2) == sizes.n, node.path)
    mean, std = node["mean"].array(sizes.p), node["std"].array(sizes.p)
    return Scaling(sizes.n, mean, std, node["centred"].flag(), node["scaled"].flag())


def write_axes(solution: PcaSolution) -> Tree:
    """Give the record of a PCA's numbers."""
    return {
        "type": "Axes",
        "scaling": write_scaling(solution.scaling),
        "vectors": solution.vectors,
        "spectrum": solution.spectrum,
        "residual": solution.residual,
        "residual_width": solution.residual_width,
    }


def read_axes(node: Node, sizes: Sizes) -> PcaSolution:
    """Undo `write_axes`."""
    width = node.record("Axes")["residual_width"].number() if node["residual_width"] else None
    return PcaSolution(
        read_scaling(node["scaling"], sizes),
        node["vectors"].array(sizes.p, sizes.k),
        _read_spectrum(node, sizes.k, most=min(sizes.n, sizes.p)),
        node["residual"].number(least=0),
        None if width is None or width < 0 else width,
    )


def write_scaled(solution: PcoaSolution) -> Tree:
    """Give the record of a PCoA's numbers, which are those of classical scaling."""
    return {
        "type": "Scaled",
        "coordinates": solution.coordinates,
        "spectrum": solution.spectrum,
        "lowest": solution.lowest,
        "mean_squares": solution.mean_squares,
        "correction": solution.correction,
        "constant": solution.constant,
    }


def read_scaled(node: Node, sizes: Sizes) -> PcoaSolution:
    """Undo `write_scaled`."""
    return PcoaSolution(
        node["coordinates"].array(sizes.n, sizes.k),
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
