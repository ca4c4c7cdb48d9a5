"""The options of preparing training rows, and new ones."""

from dataclasses import fields
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from lowdim.io.options import Reading, Sampling
from lowdim.options import Count, Options, option
from lowdim.preprocessing.steps import STEPS, Step

Missing = Literal["error", "drop", "mean", "iterative"]
if TYPE_CHECKING:
    Preprocess = str
else:
    Preprocess = Literal["none", *STEPS]

_PARAMETERS = {
    field.name: [name for name, kind in STEPS.items() if field.name in kind.__dataclass_fields__]
    for step in STEPS.values()
    for field in fields(step)
}
"""The steps that take each parameter."""


class Preparing(Sampling):
    """How samples are made ready for analysis."""

    missing: Missing = option("error", "Missing cells: `drop` their rows, or fill by the `mean` or `iterative` PCA.")
    preprocess: Preprocess = option("none", "Applied after missing cells are filled, and again by `transform`.")
    pseudocount: float = option(0, "Added to every cell by `preprocess=clr`.", ge=0, le=1e100)
    scale: bool = option(False, "Divide each feature by its standard deviation.")
    n_components: Count | Literal["all"] | None = option(None, "How many to keep: by default 10, or the rank if lower.")

    @model_validator(mode="after")
    def _check_preparing(self) -> Self:
        for name in self.model_dump(include=_PARAMETERS.keys() & self.model_fields_set, exclude_defaults=True):
            if self.preprocess not in _PARAMETERS[name]:
                raise ValueError(f"{name} is for preprocess={' or '.join(_PARAMETERS[name])}")
        if self.missing == "iterative" and not isinstance(self.n_components, int):
            raise ValueError("missing=iterative needs n_components, as a count below the rank")
        return self

    @property
    def steps(self) -> tuple[Step, ...]:
        """Give the steps that `preprocess` names, not yet fitted."""
        if self.preprocess == "none":
            return ()
        kind = STEPS[self.preprocess]
        return (kind(**self.model_dump(include={field.name for field in fields(kind)})),)

    @property
    def streams(self) -> bool:
        """Tell whether rows can be prepared a batch at a time, with nothing to learn from them all."""
        return self.missing in ("error", "drop") and all(step.streams for step in self.steps)


class PreparingOnly(Preparing):
    """The same, for work that keeps no components."""

    n_components: Count | None = option(None, "The components by which `missing=iterative` fills cells.")

    @model_validator(mode="after")
    def _check_filling(self) -> Self:
        if self.n_components and self.missing != "iterative":
            raise ValueError("here n_components is only for missing=iterative")
        return self


class Filling(Options):
    """What to do with the missing cells of new rows."""

    missing: Literal["error", "mean", "iterative"] | None = option(None, "By default, as the model was fitted.")


class NewRows(Filling, Reading):
    """How new rows are read and lined up with a model."""

    absent_features: Literal["error", "zero"] = option("error", "`zero` reads a feature that either side lacks as 0.")
