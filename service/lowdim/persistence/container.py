"""The stored format of a model: for each part, a JSON description and plain arrays. Nothing is pickled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from lowdim.models.features import Features, Layout
from lowdim.models.model import Fit, Model, Pca, Pcoa, Rows, UpdateState
from lowdim.models.monitoring import estimated_limits
from lowdim.models.summary import Summary
from lowdim.numerics.gaps import Gaps
from lowdim.numerics.impute import Imputer
from lowdim.numerics.limits import QDistribution, QSpread
from lowdim.numerics.moments import Centre, ScatterRoot
from lowdim.numerics.pca_solution import PcaSolution
from lowdim.numerics.pcoa import PcoaSolution
from lowdim.numerics.scaling import Scaling
from lowdim.resources import claim
from lowdim.spool import Blob, spooled
from lowdim.table import Array, Numbered

FORMAT_VERSION = 1
PARTS = ("fit", "rows", "growth", "limits", "gaps")
IN_MEMORY = 2**20  # A larger part lives in a file, which a worker maps in place of copying it.

_KINDS = (
    Pca,
    Pcoa,
    Rows,
    UpdateState,
    Features,
    Layout,
    PcaSolution,
    PcoaSolution,
    Scaling,
    Imputer,
    QSpread,
    ScatterRoot,
    Centre,
    QDistribution,
    Gaps,
)
_STORED: dict[type, str] = {PcaSolution: "Axes", PcoaSolution: "Scaled", ScatterRoot: "Factor", UpdateState: "Growth"}
_BY_NAME: dict[str, Any] = {_STORED.get(kind, kind.__name__): kind for kind in _KINDS}


def flatten(value: Any, path: str, arrays: dict[str, Array]) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, named by their paths."""
    if isinstance(value, np.ndarray):
        arrays[path] = np.ascontiguousarray(value, dtype="<f8" if value.dtype.kind == "f" else "<i8")
        return {"type": "array", "name": path}
    if isinstance(value, range):
        return {"type": "range", "bounds": [value.start, value.stop, value.step]}
    if isinstance(value, Numbered):
        return {"type": "numbered", "numbers": flatten(value.numbers, path, arrays)}
    if isinstance(value, dict):
        items = enumerate(value.items())
        return {"type": "columns", "items": [[key, flatten(item, f"{path}.{at}", arrays)] for at, (key, item) in items]}
    if isinstance(value, _KINDS):
        members = {
            each.name: flatten(getattr(value, each.name), f"{path}.{each.name}", arrays) for each in fields(value)
        }
        return {"type": _STORED.get(type(value), type(value).__name__), **members}
    return value.item() if isinstance(value, np.generic) else value


def rebuild(node: Any, array: Callable[[str], Array]) -> Any:
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "array":
            return array(node["name"])
        case "range":
            return range(*node["bounds"])
        case "numbered":
            return Numbered(rebuild(node["numbers"], array))
        case "columns":
            return {key: rebuild(item, array) for key, item in node["items"]}
    return _BY_NAME[node["type"]](**{key: rebuild(item, array) for key, item in node.items() if key != "type"})


def _pieces(part: Any, name: str) -> Iterator[Any]:
    """The header's length in 8 bytes, the header, and then the arrays that it lists, all on 8-byte boundaries."""
    arrays: dict[str, Array] = {}
    tree = flatten(part, name, arrays)
    listing = [[path, array.dtype.str, array.shape] for path, array in arrays.items()]
    header = orjson.dumps({"value": tree, "arrays": listing})
    header += b" " * (-len(header) % 8)
    yield len(header).to_bytes(8, "little") + header
    yield from (array.ravel() for array in arrays.values())


def _unpack(blob: Blob | None) -> Any:
    if blob is None:
        return None
    offset = 8 + int.from_bytes(blob.data[:8], "little")
    claim(memory=12 * offset, seconds=offset * 1e-8)
    header, arrays = orjson.loads(blob.data[8:offset]), {}
    for path, dtype, shape in header["arrays"]:
        arrays[path] = np.frombuffer(blob.data, dtype, math.prod(shape), offset).reshape(shape)
        offset += arrays[path].nbytes
    return rebuild(header["value"], arrays.__getitem__)


@dataclass(frozen=True)
class Packed:
    """A model as it is stored, and as it travels between processes. It may hold only the parts that are needed."""

    summary_json: bytes
    parts: dict[str, Blob]

    @classmethod
    def of(cls, model: Model) -> "Packed":
        parts = {name: part for name in PARTS if (part := getattr(model, name)) is not None and model.summary.id}
        blobs = {name: spooled(_pieces(part, name), IN_MEMORY) for name, part in parts.items()}
        packed = cls(model.summary.model_dump_json().encode(), blobs)
        packed.__dict__["summary"] = model.summary
        return packed

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (self.summary_json, self.parts)

    @cached_property
    def summary(self) -> Summary:
        return Summary.model_validate_json(self.summary_json)

    @cached_property
    def fit(self) -> Fit:
        fit: Fit = _unpack(self.parts["fit"])
        return fit

    @cached_property
    def rows(self) -> Rows | None:
        rows: Rows | None = _unpack(self.parts.get("rows"))
        return rows

    @cached_property
    def growth(self) -> UpdateState | None:
        growth: UpdateState | None = _unpack(self.parts.get("growth"))
        return growth

    @cached_property
    def limits(self) -> QDistribution | None:
        limits: QDistribution | None = _unpack(self.parts.get("limits"))
        return limits or estimated_limits(self.fit, self.rows)

    @cached_property
    def gaps(self) -> Gaps | None:
        gaps: Gaps | None = _unpack(self.parts.get("gaps"))
        return gaps
