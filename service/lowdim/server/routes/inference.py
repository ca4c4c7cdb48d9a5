from starlette.requests import Request
from starlette.responses import Response

from lowdim import __version__
from lowdim.models.queries import InferOptions
from lowdim.server import schemas
from lowdim.server.bodies import respond_json
from lowdim.server.routes.operating import require_ready
from lowdim.server.routing import Routes
from lowdim.server.service import FIT, service_of
from lowdim.server.tasks import applying, tensors

route = Routes("Inference")

ROW = {"inputs": [{"name": tensors.INPUT, "datatype": "FP64", "shape": [1, 2], "data": [125, 130]}]}
INFERRED = {"application/json": schemas.InferenceReply, "application/octet-stream": schemas.BINARY}


@route("POST", "/v2/models/{model}/infer", INFERRED, options=InferOptions, body=schemas.InferenceRequest, example=ROW)
async def infer(request: Request) -> Response:
    """Project rows by the Open Inference Protocol, as JSON or binary tensors."""
    service, length = service_of(request), request.scope["by_name"].get(tensors.HEADER_LENGTH)
    return await service.answer(
        request, applying.infer, await service.call(request, await service.model(request, FIT), length)
    )


@route("GET", "/v2/models/{model}", schemas.InferenceModel)
async def get_model_metadata(request: Request) -> Response:
    """A model's input and output tensors."""
    summary = (await service_of(request).model(request, ())).summary
    sides = (
        ("inputs", tensors.INPUT, summary.n_features or summary.n_samples),
        ("outputs", tensors.OUTPUT, summary.n_components),
    )
    described = {side: [{"name": name, "datatype": "FP64", "shape": [-1, width]}] for side, name, width in sides}
    return respond_json({"name": request.path_params["model"], "platform": f"lowdim_{summary.method}", **described})


@route("GET", "/v2/models/{model}/ready", dict[str, str | bool])
async def is_model_ready(request: Request) -> Response:
    """Whether a model exists."""
    await service_of(request).resolve(request)
    return respond_json({"name": request.path_params["model"], "ready": True})


@route("GET", "/v2", schemas.InferenceServer)
async def get_server_metadata(request: Request) -> Response:
    """The server's name and extensions."""
    return respond_json({"name": "lowdim", "version": __version__, "extensions": ["binary_tensor_data"]})


@route("GET", "/v2/health/live", dict[str, bool])
async def is_server_live(request: Request) -> Response:
    """As `/healthz`."""
    return respond_json({"live": True})


@route("GET", "/v2/health/ready", dict[str, bool])
async def is_server_ready(request: Request) -> Response:
    """As `/readyz`."""
    await require_ready(request)
    return respond_json({"ready": True})
