"""The options that all fits share."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from lowdim.numerics.selection import DEFAULT_N_COMPONENTS, ComponentSelection
from lowdim.options import Name, Options, Seconds, between_commas, option
from lowdim.preprocessing.options import Preparing

ALIAS_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


def _not_an_id(alias: str) -> str:
    if alias == "import" or re.fullmatch(r"(pca|pcoa)_[0-9a-f]{20}", alias):
        raise ValueError("it should not be a model's ID, or the word import")
    return alias


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value)
    return 0


Alias = Annotated[str, Field(pattern=ALIAS_PATTERN), AfterValidator(_not_an_id)]
Included = Annotated[tuple[Literal["coordinates", "loadings"], ...], BeforeValidator(between_commas)]


class Naming(Options):
    """What a new model is called, and how long it is kept."""

    name: Name | None = option(None, "Free text, to find the model by.")
    alias: Alias | None = option(None, "Point this alias at the new model, in the same transaction.")
    move_alias: bool = option(False, "Take the alias even if it points at another model.")
    expires_in: Seconds | None = option(None, "Delete the model after so many seconds, once no alias holds it.")

    @model_validator(mode="after")
    def _check_naming(self) -> Self:
        if self.move_alias and not self.alias:
            raise ValueError("move_alias needs the alias to move, as in alias=live")
        return self


class Fitting(Naming, Preparing):
    """The options of any fit."""

    min_variance: float | None = option(None, "Keep the fewest components whose ratios reach this.", gt=0, le=1)
    align_to: str | None = option(None, "A model whose signs the new one follows.")
    store: bool = option(True, "`false` keeps nothing, and `id` is null.")
    include: Included | None = option(None, "Tables to embed. By default `coordinates`, for PCoA and `store=false`.")

    @field_validator("n_components", mode="before")
    @classmethod
    def _not_a_share(cls, value: Any) -> Any:
        """Refuse a fraction, which scikit-learn would take for a share of the variance."""
        if 0 < (share := _number(value)) < 1:
            raise ValueError(f"it is a count. For a share of the variance, give min_variance={share} in its place")
        return value

    @model_validator(mode="after")
    def _check_fitting(self) -> Self:
        if self.min_variance and self.n_components:
            raise ValueError("give n_components or min_variance, not both")
        if self.alias and not self.store:
            raise ValueError("an alias needs a stored model, so leave out store=false")
        if self.expires_in and not self.store:
            raise ValueError("store=false keeps nothing that could expire, so leave out expires_in")
        return self

    @property
    def selection(self) -> ComponentSelection:
        """Give the rule for how many components are kept."""
        if self.min_variance or isinstance(self.n_components, str):
            return ComponentSelection(min_variance=self.min_variance)
        return ComponentSelection(self.n_components or DEFAULT_N_COMPONENTS, at_most=not self.n_components)
