"""What a caller says about a table of distances."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from lowdim.io.options import Sampling
from lowdim.options import option

Triangle = Literal["lower", "upper", "mean"]


def _number_or_false(value: Any) -> Any:
    word = str(value).lower()
    if word == "true":
        raise ValueError("it should be the similarity of identical samples, such as 1 or 100, or else false")
    return False if word == "false" else value


Similarity = Annotated[Annotated[float, Field(gt=0, le=1e100)] | Literal[False], BeforeValidator(_number_or_false)]


class DistanceReading(Sampling):
    """How to read distances, where the table does not settle that."""

    similarity: Similarity | None = option(
        None, "The table holds similarities, and this is that of identical samples. `false` says they are distances."
    )
    triangle: Triangle | None = option(None, "Use only this half of the distances, or the `mean` of both directions.")
    distance_column: str | None = option(None, "In a list of pairs, the column that holds the distances.")

    @property
    def says_distances(self) -> bool:
        """Tell whether an option was given that only a table of distances can take."""
        return bool(self.similarity or self.triangle or self.distance_column)
