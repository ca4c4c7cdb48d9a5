"""The portable model file: an npz that plain NumPy opens, with a version and a checksum."""

import hashlib
import zipfile
import zlib
from dataclasses import replace

import numpy as np
import orjson

from lowdim.errors import MalformedBody, NotAvailable, TooLarge, UnsupportedFormat
from lowdim.io.readers import npy
from lowdim.matrix import Array
from lowdim.methods.integrity import find_fault
from lowdim.methods.model import Model
from lowdim.persistence import codec
from lowdim.persistence.tree import Inconsistent, Node, flatten, require
from lowdim.resources import allowance, reserve
from lowdim.spool import Blob, Spool

MEDIA_TYPE = "application/octet-stream"
MANIFEST, CHECKSUM = "model", "sha256"

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MalformedBody, UnsupportedFormat)
_NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError)
_MAY_HAVE_NAN = ("rows.metadata.", "annotations.columns.", "gaps.q_shares")


def write(model: Model) -> Blob:
    """Write a whole model. Its summary and the trees of its parts are JSON, in the array `model`."""
    if state := model.update_state:  # Release 1.0.0 stored the rows of wide data as they came.
        model = replace(model, update_state=replace(state, scatter=state.scatter.without_rows()))
    trees, arrays = codec.write(model), dict[str, Array]()
    manifest = {"format": "lowdim", "version": codec.VERSION, "summary": model.summary.model_dump(mode="json")}
    manifest |= {name: flatten(trees.get(name), name, arrays) for name in codec.PARTS}
    arrays[MANIFEST] = np.frombuffer(orjson.dumps(manifest), np.uint8)
    arrays[CHECKSUM] = np.frombuffer(checksum(arrays), np.uint8)
    spool = Spool()
    with zipfile.ZipFile(spool, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                member.write(npy.header_of(array.shape, array.dtype))
                member.write(array.ravel().view(np.uint8).data)
    return spool.finish()


def read(blob: Blob) -> Model:
    """Read a model file of any release so far, and refuse one that is damaged or does not hold together."""
    try:
        with np.errstate(all="ignore"):
            return _checked_model(_arrays(blob))
    except NotAvailable as newer:
        raise UnsupportedFormat(newer.detail) from None
    except (*_DAMAGE, *_NONSENSE) as error:
        fault = (
            f"its {error} does not fit the rest"
            if isinstance(error, Inconsistent)
            else "it is cut short, or of another kind"
        )
        raise MalformedBody(
            f"This is not a whole lowdim model file: {fault}. "
            "Send what GET /v1/models/{model}/export gave, with --data-binary."
        ) from None


def _checked_model(arrays: dict[str, Array]) -> Model:
    require(arrays.pop(CHECKSUM).tobytes() == checksum(arrays), "checksum")
    manifest = orjson.loads(arrays.pop(MANIFEST).tobytes())
    version = Node(manifest, MANIFEST, {})["version"].count(least=1)
    codec.require_known(version)
    for name, array in arrays.items():
        require((~np.isinf(array) if name.startswith(_MAY_HAVE_NAN) else np.isfinite(array)).all(), name[:60])
    parts = {name: Node(manifest[name], name, arrays) for name in codec.PARTS if manifest.get(name) is not None}
    model = codec.read(version, orjson.dumps(manifest["summary"]), parts)
    require(not (fault := find_fault(model)), fault or "")
    return model


def _arrays(blob: Blob) -> dict[str, Array]:
    with blob.open() as file, zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > allowance.get().max_body_bytes:
            raise TooLarge("The model file unpacks to more than the limit on a body. Raise LOWDIM_MAX_BODY_BYTES.")
        reserve(3 * size)
        require(len(set(archive.namelist())) == len(archive.namelist()), "list of arrays")
        return {name.removesuffix(".npy"): npy.array_of(Blob(archive.read(name))) for name in archive.namelist()}


def checksum(arrays: dict[str, Array]) -> bytes:
    """Give the SHA-256 of each array's name, type, shape and bytes, in the order of the names."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype.str} {list(arrays[name].shape)}\n".encode())
        digest.update(np.ascontiguousarray(arrays[name]).ravel().view(np.uint8).data)
    return digest.hexdigest().encode()
