"""The format versions. A model is written in the oldest that holds it, so that older releases can read it too."""

from collections.abc import Mapping

from lowdim.errors import NotAvailable
from lowdim.methods.model import Model
from lowdim.methods.summary import Summary, without_row_labels
from lowdim.persistence.format1 import Format1
from lowdim.persistence.format2 import Format2, FromNewerRelease
from lowdim.persistence.tree import Node

CODECS = {codec.version: codec for codec in (Format1(), Format2())}

PARTS = ("fit", "rows", "growth", "limits", "gaps", "causes", "annotations")


def codec_for(model: Model) -> Format1:
    """Give the codec to write a model with."""
    return next(codec for codec in CODECS.values() if codec.holds(model))


def read(version: int, summary_json: bytes, parts: Mapping[str, Node]) -> Model:
    """Give the model that these parts hold, by the codec of their version."""
    require_known(version)
    summary = Summary.model_validate_json(summary_json)
    summary = summary.model_copy(update={"options": without_row_labels(summary.options)})
    try:
        return CODECS[version].read(summary, parts)
    except FromNewerRelease:
        raise NotAvailable("The model uses a step or a metric of a newer release. Upgrade lowdim.") from None


def require_known(version: int) -> None:
    """Refuse a model of a newer release, before anything of it is read."""
    if version not in CODECS:
        raise NotAvailable(
            f"The model is of format {version}, from a newer release. "
            f"This one reads up to {max(CODECS)}. Upgrade lowdim."
        )
