"""The options of preparing training rows, and new ones."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, model_validator

from lowdim.io.options import Reading, Sampling
from lowdim.options import Count, Options, between_commas, option
from lowdim.preprocessing.step import Step
from lowdim.preprocessing.steps import STEPS, TopFeatures

Missing = Literal["error", "drop", "mean", "iterative"]
MissingInNewRows = Literal["error", "predict", "mean", "iterative"]
if TYPE_CHECKING:
    StepName = str
else:
    StepName = Literal["none", *STEPS]

MOST_STEPS = 12
_PARAMETERS = {parameter: name for name, kind in STEPS.items() for parameter in kind.parameters()}
"""The step that takes each parameter."""


def _without_none(names: tuple[str, ...]) -> tuple[str, ...]:
    if ("none" in names and len(names) > 1) or len(names) > MOST_STEPS:
        raise ValueError(f"it should be none alone, or up to {MOST_STEPS} steps")
    return () if "none" in names else names


def _joined(names: tuple[str, ...]) -> str:
    return ",".join(names) or "none"


StepNames = Annotated[
    tuple[StepName, ...],
    BeforeValidator(between_commas, json_schema_input_type=StepName | list[StepName]),
    AfterValidator(_without_none),
    PlainSerializer(_joined),
]


class Preparing(Sampling):
    """How samples are made ready for analysis."""

    missing: Missing = option("error", "Missing cells: `drop` their rows, or fill by the `mean` or `iterative` PCA.")
    preprocess: StepNames = option((), "Steps, in order. They follow `missing`, and `transform` repeats them.")
    total: float = option(1, "What each row sums to after `preprocess=relative`.", ge=1e-100, le=1e100)
    pseudocount: float = option(0, "Added to every cell by `preprocess=clr`.", ge=0, le=1e100)
    window: int = option(11, "The odd number of features that `preprocess=savgol` smooths over.", ge=3, le=100_001)
    derivative: int = option(0, "The derivative that `preprocess=savgol` gives.", ge=0, le=2)
    top_features: Count | None = option(None, "After `preprocess`, keep so many features of highest variance.")
    scale: bool = option(False, "Divide each feature by its standard deviation.")
    n_components: Count | Literal["all"] | None = option(None, "How many to keep: by default 10, or the rank if lower.")

    @model_validator(mode="after")
    def _check_preparing(self) -> Self:
        for name in self.model_dump(include=_PARAMETERS.keys() & self.model_fields_set, exclude_defaults=True):
            if _PARAMETERS[name] not in self.preprocess:
                raise ValueError(f"{name} is for preprocess={_PARAMETERS[name]}")
        if self.window % 2 == 0:
            raise ValueError("window should be odd, so that it has a middle")
        if self.missing == "iterative" and not isinstance(self.n_components, int):
            raise ValueError("missing=iterative needs n_components, as a count below the rank")
        return self

    @property
    def steps(self) -> tuple[Step, ...]:
        """Give the steps that `preprocess` and `top_features` ask for, not yet fitted."""
        kinds = [STEPS[name] for name in self.preprocess] + ([TopFeatures] if self.top_features else [])
        return tuple(kind(**{name: getattr(self, name) for name in kind.parameters()}) for kind in kinds)

    @property
    def needs_all_rows(self) -> str:
        """Say why rows cannot be prepared a batch at a time, or nothing if they can."""
        if self.missing in ("mean", "iterative"):
            return f"missing={self.missing} fills cells from all rows at once, where missing=drop would not"
        reasons = (f"{step.option} learns {step.learns} from all rows at once" for step in self.steps if step.learns)
        return next(reasons, "")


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

    missing: MissingInNewRows | None = option(
        None, "`predict`, or `iterative`, places a row by the cells that it has. By default, as the model was fitted."
    )


class NewRows(Filling, Reading):
    """How new rows are read and lined up with a model."""
