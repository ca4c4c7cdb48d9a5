"""Older formats, which are only read. Each has a function that gives its trees the members of the next format.

Format 1 is that of release 1.0.0. Release 2.0.0 wrote it too, and format 2 where that fell short.
"""

from collections.abc import Mapping

from lowdim.io.plan import carried
from lowdim.methods.summary import Summary
from lowdim.persistence.tree import Node, require

_METRICS_OF_FORMAT_1 = "euclidean braycurtis jaccard cityblock cosine correlation canberra chebyshev hamming"


def _from_format_1(parts: Mapping[str, Node], summary: Summary) -> Mapping[str, Node]:
    """Its one step becomes a list of steps, and a PCA has no noise of parallel analysis."""
    fit, features = parts["fit"], parts["fit"]["features"]
    if fit.type != "Pca" and fit.record("Pcoa")["metric"]:
        fit["metric"].choice(_METRICS_OF_FORMAT_1.split())
    name = features["preprocess"].choice(("none", "log1p", "relative", "hellinger", "clr"))
    step = {"type": name, "pseudocount": features["pseudocount"].number(least=0), "total": 1}
    features = features.with_members(steps={} if name == "none" else {"0": step})
    return {**parts, "fit": fit.with_members(features=features, noise=None)}


def _from_format_2(parts: Mapping[str, Node], summary: Summary) -> Mapping[str, Node]:
    """The plan is made from what was recorded, and a PCA no longer lies inside its rotation."""
    fit = parts["fit"]
    if fit.type == "Rotated":
        rotation = fit["rotation"].record("array")
        fit = fit["principal"].record("Pca").with_members(components=fit["components"], rotation=rotation)
    else:
        fit = fit.with_members(rotation=None)
    if fit.type == "Pca" and "limits" not in parts:
        fit = fit.with_members(axes=_with_residual_width(fit, summary.n_components))
    if fit.type == "Pcoa" and fit["metric"].value == "euclidean":
        _check_copies(fit, summary)

    layout = fit["features"]["layout"].record("Layout")
    options = carried(summary.options | {"na_values": layout["na_values"].texts()}, vars(summary.input))
    plan = {
        "type": "Plan",
        "features": fit["features"]["names"],
        "id_column": layout["id_column"],
        "metadata_columns": layout["other_columns"],
        "annotation_columns": summary.input.annotation_columns,
        "options": options.model_dump(exclude_unset=True),
    }
    return {**parts, "fit": fit.with_members(plan=plan)}


def _with_residual_width(fit: Node, k: int) -> Node:
    """A PCA's axes. Where they lack the width, it is the degrees of freedom of Q."""
    axes = fit["axes"]
    if axes["residual_width"] and axes["residual_width"].number() >= 0:
        return axes
    # The degrees came from the rows' Q, where one bad cell can make them far too few.
    fewest = axes["residual"].number(least=0) / axes["spectrum"].array(None)[k - 1]
    return axes.with_members(residual_width=max(fit["q_spread"]["degrees"].number(least=0), float(fewest)))


def _check_copies(fit: Node, summary: Summary) -> None:
    """A Euclidean PCoA had its scaling twice, and its arrows. They are not used, but wrong ones show damage."""
    scaling = fit["scaling"].record("Scaling")
    require(scaling["count"].count() == summary.n_samples, scaling.path)
    for name in ("mean", "std"):
        scaling[name].array(summary.n_features)
    for name in ("centred", "scaled"):
        scaling[name].flag()
    fit["arrows"].optional_array(summary.n_features, summary.n_components)


UPGRADES = {1: _from_format_1, 2: _from_format_2}
