"""Routes that read a stored model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from fastapi import Depends, Query, Request, Response

from lowdim.analysis import associations, comparison, groups, outliers, tables
from lowdim.analysis.tables import Page
from lowdim.methods.model import Model
from lowdim.persistence import model_file
from lowdim.persistence.container import FEATURES, FIT, ROWS, WHOLE, PackedModel, Parts
from lowdim.server import schemas
from lowdim.server.auth import Permission
from lowdim.server.caching import not_modified, validators
from lowdim.server.dependencies import IfNoneMatch, ModelName, Prefer
from lowdim.server.exchange import Exchange
from lowdim.server.routing import allow, new_router
from lowdim.server.running import answer_or_start_job, wants_job
from lowdim.server.schemas import AS_JOB, NOT_MODIFIED, GappedTable, MixedTable, NumberTable, reply_in, table_reply
from lowdim.server.tasks import reading as tasks
from lowdim.server.tasks.applying import check_training_rows
from lowdim.server.tasks.replies import Reply

router = new_router("Reading", "/v1/models/{model}")
router.responses |= NOT_MODIFIED


@dataclass(frozen=True)
class ModelReader:
    """Answers a question about the model that a path names."""

    exchange: Exchange
    reference: str
    if_none_match: str | None
    other_id: str | None = None
    """A second model on which the answer depends."""

    @property
    def accept(self) -> str:
        """Give the request's `Accept`."""
        return self.exchange.headers.get("accept", "")

    async def table(
        self, function: Callable[[Model, tasks.Query], Page], query: tasks.Query, parts: Parts, *, inline: bool = False
    ) -> Response:
        """Answer with the page that a function makes of these parts of the model."""
        return await self.answer(partial(tasks.table, function, query, self.accept), parts, inline=inline)

    async def answer(self, task: Callable[[PackedModel], Reply], parts: Parts, *, inline: bool = False) -> Response:
        """Answer with a task's reply. A model never changes, so a 304 is known before any of it is loaded."""
        exchange, scope = self.exchange, self.exchange.scope
        plot_kind = scope["path_params"].get("kind")
        question = scope["route"].name, plot_kind, scope["query_string"], self.accept, self.other_id
        exchange.model_id = await exchange.space.resolve(self.reference)
        if unchanged := not_modified(self.if_none_match, validators(exchange.model_id, *question)):
            return unchanged
        packed = await exchange.open_model(self.reference, parts)
        response = await exchange.answer(partial(task, packed), inline=inline)
        response.headers.update(validators(packed.id, *question))
        return response


async def _reader(request: Request, model: ModelName, if_none_match: IfNoneMatch = None) -> ModelReader:
    return ModelReader(Exchange.of(request.scope), model, if_none_match)


Reader = Annotated[ModelReader, Depends(_reader)]


@router.get("/explained-variance", dependencies=[allow(Permission.READ)], responses=table_reply(GappedTable))
async def get_explained_variance(reader: Reader, query: Annotated[tables.VarianceQuery, Query()]) -> Response:
    """Get each component's eigenvalue and share of the variance."""
    return await reader.table(tables.explained_variance, query, FIT, inline=True)


@router.get("/coordinates", dependencies=[allow(Permission.READ)], responses=table_reply(NumberTable | MixedTable))
async def get_coordinates(reader: Reader, query: Annotated[tables.CoordinatesQuery, Query()]) -> Response:
    """Get the training rows' coordinates."""
    return await reader.table(tables.coordinates, query, ROWS, inline=True)


@router.get("/loadings", dependencies=[allow(Permission.READ)], responses=table_reply(NumberTable | MixedTable))
async def get_loadings(reader: Reader, query: Annotated[tables.LoadingsQuery, Query()]) -> Response:
    """Get how each feature bears on each component."""
    return await reader.table(tables.loadings, query, FEATURES, inline=True)


@router.get("/features", dependencies=[allow(Permission.READ)], responses=table_reply(NumberTable | MixedTable))
async def get_features(reader: Reader, query: Annotated[tables.Appending, Query()]) -> Response:
    """Get each feature's centre, scale, standard deviation and count of missing cells."""
    return await reader.table(tables.features, query, FEATURES, inline=True)


@router.get("/quality", dependencies=[allow(Permission.READ)], responses=table_reply())
async def get_quality(reader: Reader, query: Annotated[tables.QualityQuery, Query()]) -> Response:
    """Get how well each row is shown by each component, or how much it adds to it."""
    return await reader.table(tables.quality, query, ROWS, inline=True)


@router.get("/outliers", dependencies=[allow(Permission.READ)], responses=table_reply(MixedTable))
async def get_outliers(reader: Reader, query: Annotated[outliers.OutliersQuery, Query()]) -> Response:
    """Get the training rows' T² and Q, with their limits."""
    return await reader.answer(partial(check_training_rows, query, reader.accept), ROWS, inline=True)


@router.get("/associations", dependencies=[allow(Permission.READ)], responses=table_reply(MixedTable) | AS_JOB)
async def get_associations(
    reader: Reader, query: Annotated[associations.AssociationsQuery, Query()], prefer: Prefer = None
) -> Response:
    """Get how each metadata column goes with the components.

    `r_squared` and `p_value` are those of vegan's `envfit`. Then comes each component's correlation with the column, or
    for categories its correlation ratio.
    """
    task = partial(tasks.table, associations.with_kind_first, query, reader.accept)
    if not wants_job(prefer):
        reader.exchange.could_be_job = True
        return await reader.answer(task, ROWS)
    packed = await reader.exchange.open_model(reader.reference, ROWS)
    return await answer_or_start_job(reader.exchange, partial(task, packed), prefer)


@router.get("/ellipses", dependencies=[allow(Permission.READ)], responses=table_reply(GappedTable))
async def get_ellipses(reader: Reader, query: Annotated[groups.EllipsesQuery, Query()]) -> Response:
    """Get an ellipse around each group.

    Groups of under four rows get nulls.
    """
    return await reader.table(groups.ellipses, query, ROWS, inline=True)


@router.get("/clusters", dependencies=[allow(Permission.READ)], responses=table_reply())
async def get_clusters(reader: Reader, query: Annotated[groups.ClustersQuery, Query()]) -> Response:
    """Get the clusters that DBSCAN finds among the coordinates, with −1 for noise."""
    return await reader.table(groups.clusters, query, ROWS)


@router.get("/compare", dependencies=[allow(Permission.READ)], response_model=comparison.Comparison)
async def compare(reader: Reader, query: Annotated[comparison.CompareQuery, Query()]) -> Response:
    """Get how far another model lies from this one, over shared features and over shared samples."""
    other = await reader.exchange.space.open(query.to, ROWS)
    return await replace(reader, other_id=other.id).answer(partial(tasks.compare, other), ROWS, inline=True)


@router.get(
    "/export",
    dependencies=[allow(Permission.WRITE, by_query={b"format=json": Permission.READ})],
    responses=reply_in(
        {model_file.MEDIA_TYPE: schemas.FILE, "application/json": schemas.AffineMap.model_json_schema()}
    ),
    response_class=Response,
)
async def export_model(reader: Reader, query: Annotated[tasks.ExportQuery, Query()]) -> Response:
    """Get the model as a file that `import` and plain NumPy can open.

    It may hold the training rows themselves, so it needs a key that may write. For `format=json`, one that may read.
    """
    if query.format == "json":
        return await reader.answer(tasks.export_affine, FIT, inline=True)
    return await reader.answer(tasks.export, WHOLE)
