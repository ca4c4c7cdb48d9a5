"""Routes that make a model."""

from typing import Annotated, Any

from fastapi import Response

from lowdim.methods import fit_pca as pca
from lowdim.methods import fit_pcoa as pcoa
from lowdim.methods.deriving import DeriveOptions
from lowdim.methods.options import Naming
from lowdim.methods.pca import PcaOptions
from lowdim.methods.pcoa import PcoaOptions
from lowdim.methods.updating import UpdateOptions
from lowdim.persistence.container import UPDATE_STATE, WHOLE
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.creating import Maker
from lowdim.server.dependencies import ModelName, takes
from lowdim.server.routing import allow, new_router
from lowdim.server.schemas import Responses
from lowdim.server.tasks import fitting as tasks
from lowdim.server.tasks.upload import Upload

router = new_router("Fitting", "/v1")

MADE: Responses = {201: {"model": schemas.Model}, **schemas.AS_JOB}
FITTED: Responses = {200: {"model": schemas.Model}, **MADE}
STUDENTS = {"columns": ["length", "height"], "data": [[100, 90], [120, 115], [122, 140], [130, 150], [140, 155]]}
TOWNS = {"index": ["a", "b", "c"], "data": [[0, 3, 4], [3, 0, 5], [4, 5, 0]]}
MODEL_FILE = {"application/octet-stream": schemas.FILE}


@router.post("/pca", dependencies=[allow(Permission.COMPUTE)], status_code=201, responses=FITTED)
async def fit_pca(maker: Maker, upload: Annotated[Upload[Any], takes(PcaOptions, STUDENTS)]) -> Response:
    """Fit a PCA.

    It equals R's `prcomp`. A 201 means that the model is durable; with `store=false` the reply is a 200.
    """
    return await maker.fit(pca.fit_pca, upload)


@router.post("/pcoa", dependencies=[allow(Permission.COMPUTE)], status_code=201, responses=FITTED)
async def fit_pcoa(maker: Maker, upload: Annotated[Upload[Any], takes(PcoaOptions, TOWNS)]) -> Response:
    """Fit a PCoA.

    From distances, or from features with a `metric`. It equals R's `cmdscale`.
    """
    return await maker.fit(pcoa.fit_pcoa, upload)


@router.post("/models/import", dependencies=[allow(Permission.WRITE)], status_code=201, responses=MADE)
async def import_model(maker: Maker, upload: Annotated[Upload[Any], takes(Naming, content=MODEL_FILE)]) -> Response:
    """Import an exported model, under a new ID."""
    return await maker.make(tasks.import_model, upload)


@router.post("/models/{model}/derive", dependencies=[allow(Permission.WRITE)], status_code=201, responses=MADE)
async def derive(
    maker: Maker, model: ModelName, upload: Annotated[Upload[Any], takes(DeriveOptions, {"flip": ["PC1"]})]
) -> Response:
    """Cut, rotate, flip or name components, or add metadata, as a new model."""
    return await maker.change(tasks.derive, upload, model, WHOLE)


@router.post("/models/{model}/update", dependencies=[allow(Permission.WRITE)], status_code=201, responses=MADE)
async def update(
    maker: Maker, model: ModelName, upload: Annotated[Upload[Any], takes(UpdateOptions, STUDENTS)]
) -> Response:
    """Add rows to an updatable PCA, as a new model.

    It equals one fit on all the rows.
    """
    return await maker.change(tasks.update, upload, model, UPDATE_STATE)
