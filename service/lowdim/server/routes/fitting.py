from starlette.requests import Request
from starlette.responses import Response

from lowdim.models.options import PcaOptions, PcoaOptions, Storing
from lowdim.models.queries import DeriveOptions, UpdateOptions
from lowdim.server import schemas
from lowdim.server.creating import create
from lowdim.server.routing import Routes
from lowdim.server.service import WHOLE
from lowdim.server.tasks import fitting

route = Routes("Fitting")

MADE = {201: schemas.Model, 202: schemas.Job}
FITTED = {200: schemas.Model, **MADE}
HEADERS = ("Idempotency-Key", "Prefer")
STUDENTS = {"columns": ["length", "height"], "data": [[100, 90], [120, 115], [122, 140], [130, 150], [140, 155]]}
TOWNS = {"index": ["a", "b", "c"], "data": [[0, 3, 4], [3, 0, 5], [4, 5, 0]]}


@route("POST", "/v1/pca", FITTED, options=PcaOptions, takes_table=True, example=STUDENTS, headers=HEADERS)
async def fit_pca(request: Request) -> Response:
    """Fit a PCA.

    It equals R's `prcomp`. A 201 means that the model is durable; with `store=false` the reply is a 200.
    """
    return await create(request, fitting.fit_pca)


@route("POST", "/v1/pcoa", FITTED, options=PcoaOptions, takes_table=True, example=TOWNS, headers=HEADERS)
async def fit_pcoa(request: Request) -> Response:
    """Fit a PCoA.

    From distances, or from features with a `metric`. It equals R's `cmdscale`.
    """
    return await create(request, fitting.fit_pcoa)


@route(
    "POST",
    "/v1/models/import",
    MADE,
    options=Storing,
    body={"application/octet-stream": schemas.BINARY},
    headers=HEADERS,
)
async def import_model(request: Request) -> Response:
    """Import an exported model, under a new ID."""
    return await create(request, fitting.import_model)


@route(
    "POST",
    "/v1/models/{model}/derive",
    MADE,
    options=DeriveOptions,
    body=DeriveOptions,
    example={"flip": ["PC1"]},
    headers=HEADERS,
)
async def derive(request: Request) -> Response:
    """Cut, flip or name components, or add metadata, as a new model."""
    return await create(request, fitting.derive, WHOLE)


@route(
    "POST",
    "/v1/models/{model}/update",
    MADE,
    options=UpdateOptions,
    takes_table=True,
    example=STUDENTS,
    headers=HEADERS,
)
async def update(request: Request) -> Response:
    """Add rows to an updatable PCA, as a new model.

    It equals one fit on all the rows.
    """
    return await create(request, fitting.update, ("fit", "growth", "limits"))
