"""The portable model file: an npz that plain NumPy opens, with a version and a checksum."""

import hashlib
import zipfile
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from lowdim.errors import MalformedBody, TooLarge, UnsupportedFormat
from lowdim.io.readers import npy
from lowdim.models.integrity import require_consistent
from lowdim.models.model import Model
from lowdim.models.summary import Summary
from lowdim.persistence.container import FORMAT_VERSION, PARTS, Packed, flatten, rebuild
from lowdim.resources import allowance, claim
from lowdim.spool import Blob, Spool
from lowdim.table import Array

MEDIA_TYPE = "application/octet-stream"
MANIFEST, CHECKSUM = "model", "sha256"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValidationError,
    MalformedBody,
    UnsupportedFormat,
)
_NONSENSE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def write(model: Packed) -> Blob:
    claim(seconds=sum(part.size for part in model.parts.values()) * 5e-9)
    arrays: dict[str, Array] = {}
    manifest = {"format": "lowdim", "version": FORMAT_VERSION, "summary": orjson.loads(model.summary_json)}
    parts = {name: getattr(model, name) if name in model.parts else None for name in PARTS}
    if model.growth is not None and "limits" not in model.parts:  # Release 1.0.0 stored wide rows as they came.
        parts["growth"] = replace(model.growth, factor=model.growth.factor.without_rows())
    manifest |= {name: flatten(part, name, arrays) for name, part in parts.items()}
    arrays[MANIFEST] = np.frombuffer(orjson.dumps(manifest), np.uint8)
    arrays[CHECKSUM] = np.frombuffer(_checksum(arrays), np.uint8)
    spool = Spool()
    with zipfile.ZipFile(spool, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                member.write(npy.header_of(array.shape, array.dtype))
                member.write(array.ravel().view(np.uint8).data)
    return spool.finish()


def read(blob: Blob) -> Model:
    try:
        arrays = _arrays(blob)
        if arrays.pop(CHECKSUM).tobytes() != _checksum(arrays):
            raise ValueError
        manifest: Any = orjson.loads(arrays[MANIFEST].tobytes())
        if (version := int(manifest["version"])) == FORMAT_VERSION:
            parts = {name: rebuild(manifest.get(name), arrays.__getitem__) for name in PARTS}
            return require_consistent(Model(Summary.model_validate(manifest["summary"]), **parts))
    except (*_DAMAGE, *_NONSENSE):
        raise MalformedBody(
            "This is not a whole lowdim model file: it is cut short, changed, or of another kind. "
            "Send what GET /v1/models/{model}/export gave, with --data-binary."
        ) from None
    raise UnsupportedFormat(
        f"The file is of format {version}, and this release reads {FORMAT_VERSION}. Upgrade lowdim."
    )


def _arrays(blob: Blob) -> dict[str, Array]:
    with blob.open() as file, zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > allowance.get().max_body_bytes:
            raise TooLarge("The model file unpacks to more than the limit on a body. Raise LOWDIM_MAX_BODY_BYTES.")
        claim(memory=3 * size, seconds=size * 2e-8 + len(archive.infolist()) * 1e-4)
        return {name.removesuffix(".npy"): npy.array_of(Blob(archive.read(name))) for name in archive.namelist()}


def _checksum(arrays: dict[str, Array]) -> bytes:
    """SHA-256 over each array's name, type, shape and bytes, in the order of the names."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(f"{name} {arrays[name].dtype.str} {list(arrays[name].shape)}\n".encode())
        digest.update(np.ascontiguousarray(arrays[name]).ravel().view(np.uint8).data)
    return digest.hexdigest().encode()
