"""The shapes of requests and replies, for OpenAPI. No matrix is ever validated through these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lowdim.analysis.preview import TableFacts
from lowdim.io.writers import ENCODERS
from lowdim.methods.summary import Summary

FILE = {"type": "string", "format": "binary"}
Cell = float | str | bool | None
Label = str | int
Responses = dict[int | str, dict[str, Any]]


class Shape(BaseModel):
    """A part of a request or a reply."""

    model_config = ConfigDict(defer_build=True)


class TableInput(Shape):
    """pandas's `split`. Only `data` is required."""

    data: list[list[Cell]] | list[dict[str, Any]] | list[float | None] = Field(
        description="Rows, or a list of objects, in which a list of numbers is that many columns. "
        "A flat list is one row, or for PCoA a condensed matrix."
    )
    columns: list[Label] | None = None
    index: list[Label] | None = None


class SparseInput(Shape):
    """In place of `data`: the cells that are not zero. Entries of one cell add up."""

    shape: list[int] = Field(min_length=2, max_length=2, description="The counts of rows and of columns.")
    rows: list[int] = Field(description="Each entry's row, from 0.")
    columns: list[int] = Field(description="Each entry's column, from 0.")
    values: list[float | None]


class Labelled(Shape):
    """The labels of a table."""

    columns: list[str]
    index: list[str]


class NumberTable(Labelled):
    """`pandas.DataFrame(**reply)` reads it."""

    data: list[list[float]]


class GappedTable(Labelled):
    """Numbers, with null where one does not exist."""

    data: list[list[float | None]]


class MixedTable(Labelled):
    """Numbers beside text or flags."""

    data: list[list[Cell]]


class Model(Summary):
    """A model: its summary, its aliases, and links to what it can give."""

    aliases: list[str]
    expires_at: datetime | None = Field(
        description="From then on it is gone, unless an alias holds it. It is set anew when the last alias leaves."
    )
    links: dict[str, str] = Field(description="By ID, never by alias.")
    coordinates: NumberTable | None = Field(None, description="With `include`, in the reply to a fit.")
    loadings: NumberTable | None = Field(None, description="With `include`, in the reply to a fit.")


class ModelPage(Shape):
    """Some models, newest first."""

    models: list[Model]
    next_page_token: str | None


class Problem(Shape):
    """An error, as RFC 9457 describes it."""

    status: int
    title: str
    code: str = Field(description="Stable: branch on this.")
    detail: str = Field(description="What is wrong, and what to send instead.")
    row: str | None = Field(None, description="The row label of the cell at fault.")
    column: str | None = None
    line: int | None = Field(None, description="Of the cell at fault in text or a sheet, as an editor counts it.")
    fixes: list[dict[str, Any]] | None = Field(
        None, description="Sets of options, the likeliest first. Added to the request, each gets past this fault."
    )


class Job(Shape):
    """Work that goes on after its request was answered."""

    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: Annotated[float, Field(ge=0, le=1)]
    model_id: str | None
    error: Problem | None
    result: dict[str, Any] | None = Field(
        None, description="The reply of a job that makes no model, once it has succeeded. Lists of jobs leave it out."
    )
    created_at: datetime


class JobPage(Shape):
    """Some jobs, newest first."""

    jobs: list[Job]
    next_page_token: str | None


class Alias(Shape):
    """A name for a model, which can move to another."""

    alias: str
    model_id: str


class AliasMove(Shape):
    """An alias's move to a model, which may since have been deleted."""

    model_id: str
    moved_at: datetime


class AliasHistory(Shape):
    """An alias's latest moves, newest first."""

    history: list[AliasMove]


class AliasList(Shape):
    """Every alias."""

    aliases: list[Alias]


class Preview(TableFacts):
    """How a table would be read."""

    head: MixedTable = Field(description="The first rows and columns.")


class AffineMap(Shape):
    """coordinates = row · matrix + offset."""

    features: list[str]
    components: list[str]
    offset: list[float]
    matrix: list[list[float]] = Field(description="Features × components.")


class Health(Shape):
    """A sign of life."""

    status: Literal["ok"]


class Readiness(Shape):
    """What the server can take."""

    status: Literal["ok", "storage_full"] = Field(description="With `storage_full`, it stores nothing new.")


class Tensor(Shape):
    """A tensor of the Open Inference Protocol."""

    name: str
    datatype: Literal["FP32", "FP64"]
    shape: list[int]
    data: list[float] | list[list[float]] | None = None
    parameters: dict[str, Any] | None = None


class InferenceRequest(Shape):
    """One tensor named `input`, of rows × features."""

    id: str | None = None
    inputs: list[Tensor]


class InferenceReply(Shape):
    """One tensor named `transform`, of rows × components."""

    id: str | None = None
    model_name: str
    outputs: list[Tensor]


class InferenceModel(Shape):
    """A model's tensors."""

    name: str
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]


class InferenceServer(Shape):
    """The server's name and extensions."""

    name: str
    version: str
    extensions: list[str]


class InferenceError(Shape):
    """An error, as the Open Inference Protocol describes it."""

    error: str


def table_reply(shape: Any = NumberTable) -> Responses:
    """Declare a reply that is a table, in each of its encodings. `openapi.complete` gives those their schema."""
    return {200: {"model": shape, "content": {encoder.media_type: {} for encoder in ENCODERS.values()}}}


def reply_in(schemas: dict[str, Any]) -> Responses:
    """Declare a reply by its schema for each media type."""
    return {200: {"content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}}


NOT_MODIFIED: Responses = {304: {"description": "Not Modified"}}


# Generated clients join the bodies of all successes into one type, so the rare ones are described only in words.
AS_JOB: Responses = {
    202: {"description": "With `Prefer: respond-async`: a job, as `GET /v1/jobs/{id}` gives it. Follow `Location`."}
}
AS_SINK: Responses = {201: {"description": "With `sink`: `{sink, model_id, n_files, n_rows}`, once it is written."}}
