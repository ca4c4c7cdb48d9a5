"""The shapes of requests and replies, for OpenAPI. No matrix is ever validated through these."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from lowdim.io.writers import ENCODERS
from lowdim.models.summary import Caution, Input, Method, Summary
from lowdim.options import Name, Options, option

BINARY = bytes
Cell = float | str | bool | None
Label = str | int


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True)


class TableInput(Shape):
    """pandas's `split`. Only `data` is required."""

    data: list[list[Cell]] | list[dict[str, Cell]] | list[float | None] = Field(
        description="Rows, or a list of objects. A flat list is one row, or for PCoA a condensed matrix."
    )
    columns: list[Label] | None = None
    index: list[Label] | None = None


class Labelled(Shape):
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
    aliases: list[str]
    links: dict[str, str] = Field(description="By ID, never by alias.")
    coordinates: NumberTable | None = Field(None, description="With `include`, in the reply to a fit.")
    loadings: NumberTable | None = Field(None, description="With `include`, in the reply to a fit.")


class ModelPage(Shape):
    models: list[Model]
    next_page_token: str | None


class Problem(Shape):
    """RFC 9457."""

    status: int
    title: str
    code: str = Field(description="Stable: branch on this.")
    detail: str = Field(description="What is wrong, and what to send instead.")
    row: str | None = Field(None, description="The row label of the cell at fault.")
    column: str | None = None
    fixes: list[dict[str, Any]] | None = Field(
        None, description="Sets of options, the likeliest first. Added to the request, each gets past this fault."
    )


class Job(Shape):
    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: Annotated[float, Field(ge=0, le=1)]
    model_id: str | None
    error: Problem | None
    created_at: datetime


class JobPage(Shape):
    jobs: list[Job]
    next_page_token: str | None


class AliasTarget(Options):
    model_id: str


class Alias(Shape):
    alias: str
    model_id: str


class AliasList(Shape):
    aliases: list[Alias]


class Preview(Shape):
    input: Input
    n_samples: int
    n_features: int
    is_distances: bool = Field(description="Whether it looks like a distance matrix, for `/v1/pcoa` with no metric.")
    incomplete_rows: int = Field(description="Rows with a missing feature.")
    label_like_features: list[str] = Field(description="Those that look like a counter or a year.")
    head: MixedTable = Field(description="The first rows and columns.")


class Permanova(Shape):
    pseudo_f: float
    r_squared: float
    p_value: float
    permutations: int
    n_samples: int
    n_groups: int
    warnings: list[Caution]


class SinkResult(Shape):
    sink: str
    n_files: int
    n_rows: int


class Health(Shape):
    status: Literal["ok"]


class Tensor(Shape):
    name: str
    datatype: Literal["FP32", "FP64"]
    shape: list[int]
    data: list[float] | list[list[float]] | None = None
    parameters: dict[str, Any] | None = None


class InferenceRequest(Shape):
    id: str | None = None
    inputs: list[Tensor]


class InferenceReply(Shape):
    id: str | None = None
    model_name: str
    outputs: list[Tensor]


class InferenceModel(Shape):
    name: str
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]


class InferenceServer(Shape):
    name: str
    version: str
    extensions: list[str]


class InferenceError(Shape):
    error: str


class PageQuery(Options):
    page_size: int = option(50, "The most items to give.", ge=1, le=1000)
    page_token: str | None = option(None, "The `next_page_token` of the page before.")


class ModelsQuery(PageQuery):
    method: Method | None = option(None, "Only models of this method.")
    name: Name | None = option(None, "Only models of exactly this name.")
    search: Name | None = option(None, "Only models with this in their name or ID.")
    created_before: datetime | None = option(None, "Only models older than this. UTC, unless it has an offset.")


def table_reply(shape: Any = NumberTable) -> dict[str, Any]:
    """A table in each of its encodings."""
    shapes = {"json": shape, "records": list[dict[str, Cell]], "csv": str, "tsv": str}
    return {encoder.media_type: shapes.get(name, BINARY) for name, encoder in ENCODERS.items()}
