"""The Open Inference Protocol's request and reply, with its binary tensor extension."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.errors import InvalidTable, MalformedBody
from lowdim.io.readers import json_text
from lowdim.io.writers import dumps
from lowdim.matrix import Array
from lowdim.resources import expect, reserve
from lowdim.spool import Blob, spooled

INPUT, OUTPUT = "input", "transform"
HEADER_LENGTH = "inference-header-content-length"
DATATYPES: dict[str, np.dtype] = {"FP32": np.dtype("<f4"), "FP64": np.dtype("<f8")}


@dataclass(frozen=True)
class Inference:
    """A request: its rows × features, and how it wants its reply."""

    rows: Array
    datatype: str
    id: Any
    binary_reply: bool


def read(body: Blob, header_length: str | None) -> Inference:
    """Read a request. With `header_length`, so many bytes of JSON come first, and the numbers follow as bytes."""
    split = body.size if header_length is None else _json_size(header_length, body)
    request = json_text.parse(body if split == body.size else Blob(body.data[:split]), _first_input)
    match request:
        case {"inputs": [{"name": "input", "datatype": "FP32" | "FP64" as datatype, "shape": [*shape]} as tensor]} if (
            0 < len(shape) <= 2 and all(type(size) is int and size > 0 for size in shape)
        ):
            reserve(16 * min(math.prod(shape), body.size))
        case _:
            raise InvalidTable(
                'Send one input, FP64 or FP32: {"inputs": [{"name": "input", "datatype": "FP64", '
                '"shape": [rows, features], "data": […]}]}.'
            )
    if "data" in tensor:
        values = json_text.flat_numbers(tensor["data"])
    elif (body.size - split) == math.prod(shape) * DATATYPES[datatype].itemsize:
        values = np.frombuffer(body.data, DATATYPES[datatype], offset=split)
    else:
        values = np.empty(0)
    if values.size != math.prod(shape):
        raise InvalidTable(f"The shape {shape} needs {math.prod(shape):,} numbers, as data or as bytes after the JSON.")
    return Inference(values.reshape(-1, shape[-1]), datatype, request.get("id"), _wants_binary(request))


def read_raw(body: Blob, n_features: int) -> Inference:
    """Read a request with no JSON at all. Its numbers are of the type in the model's metadata, which is FP64."""
    if not body.size or body.size % (8 * n_features):
        raise InvalidTable(
            f"With Inference-Header-Content-Length: 0, the body is rows of {n_features:,} FP64 numbers, "
            f"{8 * n_features:,} bytes each. This one has {body.size:,} bytes. For FP32, put the JSON first."
        )
    reserve(2 * body.size)
    return Inference(np.frombuffer(body.data, DATATYPES["FP64"]).reshape(-1, n_features), "FP64", None, True)


def write(request: Inference, result: Array, model_id: str | None) -> tuple[list[Blob], int | None]:
    """Give the reply, and the length of its JSON if bytes follow that."""
    expect(objects=0 if request.binary_reply else result.size / 2)
    values = np.ascontiguousarray(result, DATATYPES[request.datatype]).ravel()
    output: dict[str, Any] = {"name": OUTPUT, "datatype": request.datatype, "shape": result.shape}
    output |= {"parameters": {"binary_data_size": values.nbytes}} if request.binary_reply else {"data": values}
    echo = {"id": request.id} if isinstance(request.id, str) else {}
    head = spooled([dumps({"model_name": model_id, **echo, "outputs": [output]})])
    return ([head, spooled([values])], head.size) if request.binary_reply else ([head], None)


def _json_size(header_length: str, body: Blob) -> int:
    if not (header_length.isdecimal() and len(header_length) < 20 and 0 < int(header_length) <= body.size):
        raise MalformedBody("Inference-Header-Content-Length must be the size of the JSON at the start of the body.")
    return int(header_length)


def _first_input(request: Any) -> Any:
    match request:
        case {"inputs": [tensor]}:
            return tensor
    return None


def _wants_binary(request: dict[str, Any]) -> bool:
    match request.get("outputs"):
        case [{"name": "transform", "parameters": {"binary_data": bool(binary)}}]:
            return binary
        case None | [] | [{"name": "transform"}]:
            parameters = request.get("parameters")
            return isinstance(parameters, dict) and parameters.get("binary_data_output") is True
    raise InvalidTable(f"The model has one output, named {OUTPUT}. Ask for that, or leave outputs out.")
