"""The Open Inference Protocol, as KServe and Triton speak it over HTTP."""

from functools import partial
from typing import Annotated, Any

from fastapi import Header, Response

from lowdim import __version__
from lowdim.persistence.container import FIT
from lowdim.preprocessing.options import Filling
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.dependencies import Current, Fitted, ModelName, takes
from lowdim.server.routes.operating import require_ready
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import Responses
from lowdim.server.tasks import applying as tasks
from lowdim.server.tasks import tensors
from lowdim.server.tasks.upload import Upload

router = new_router("Inference", "/v2", error=schemas.InferenceError)

ROW = {"inputs": [{"name": tensors.INPUT, "datatype": "FP64", "shape": [1, 2], "data": [125, 130]}]}
REQUEST = {"application/json": schemas.InferenceRequest}
INFERRED: Responses = {
    200: {"model": schemas.InferenceReply, "content": {"application/octet-stream": {"schema": schemas.FILE}}}
}
HeaderLength = Annotated[str | None, Header(alias=tensors.HEADER_LENGTH, include_in_schema=False)]


@router.post("/models/{model}/infer", dependencies=[allow(Permission.APPLY)], responses=INFERRED)
async def infer(
    exchange: Current,
    packed: Fitted,
    upload: Annotated[Upload[Any], takes(Filling, ROW, REQUEST)],
    header_length: HeaderLength = None,
) -> Response:
    """Project rows by the Open Inference Protocol, as JSON or binary tensors."""
    encoding = exchange.headers.get("content-encoding")
    return await exchange.answer(partial(tasks.infer, packed, upload, header_length, encoding), inline=True)


@router.get("/models/{model}", dependencies=[allow(Permission.APPLY)], response_model_exclude_unset=True)
async def get_model_metadata(exchange: Current, model: ModelName) -> schemas.InferenceModel:
    """Get a model's input and output tensors."""
    packed = await exchange.open_model(model, FIT)
    method, n_inputs, n_outputs = await exchange.run(partial(tasks.tensor_widths, packed), inline=True)
    return schemas.InferenceModel(
        name=model,
        platform=f"lowdim_{method}",
        inputs=[schemas.Tensor(name=tensors.INPUT, datatype="FP64", shape=[-1, n_inputs])],
        outputs=[schemas.Tensor(name=tensors.OUTPUT, datatype="FP64", shape=[-1, n_outputs])],
    )


@router.get("/models/{model}/ready", dependencies=[allow(Permission.APPLY)])
async def is_model_ready(exchange: Current, model: ModelName) -> dict[str, str | bool]:
    """Tell whether a model exists."""
    exchange.model_id = await exchange.space.resolve(model)
    return {"name": model, "ready": True}


@router.get("", dependencies=[allow(Permission.APPLY)])
async def get_server_metadata() -> schemas.InferenceServer:
    """Get the server's name and extensions."""
    return schemas.InferenceServer(name="lowdim", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live", dependencies=[allow(Permission.PROBE)])
async def is_server_live() -> dict[str, bool]:
    """Tell whether the process answers, as `/healthz` does."""
    return {"live": True}


@router.get("/health/ready", dependencies=[allow(Permission.PROBE)])
async def is_server_ready(exchange: Current) -> dict[str, bool]:
    """Tell whether the database answers, as `/readyz` does."""
    await require_ready(exchange.service.database)
    return {"ready": True}
