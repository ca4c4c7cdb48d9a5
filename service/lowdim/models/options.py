"""The options of preparing and fitting."""

from typing import Literal, Self

from pydantic import model_validator

from lowdim.io.options import Sampling
from lowdim.numerics.distances import Metric
from lowdim.numerics.pcoa import Correction
from lowdim.numerics.preprocess import Preprocess
from lowdim.numerics.selection import DEFAULT_COUNT, ComponentSelection
from lowdim.options import Alias, Count, Included, Missing, Name, Options, option


class Preparing(Sampling):
    missing: Missing = option("error", "Missing cells: `drop` their rows, or fill by the `mean` or `iterative` PCA.")
    preprocess: Preprocess = option("none", "Applied after missing cells are filled, and again by `transform`.")
    pseudocount: float = option(0, "Added to every cell by `preprocess=clr`.", ge=0, le=1e100)
    scale: bool = option(False, "Divide each feature by its standard deviation.")
    n_components: Count | Literal["all"] | None = option(None, "How many to keep: by default 10, or the rank if lower.")

    @model_validator(mode="after")
    def _check_preparing(self) -> Self:
        if self.pseudocount and self.preprocess != "clr":
            raise ValueError("pseudocount is for preprocess=clr")
        if self.missing == "iterative" and not isinstance(self.n_components, int):
            raise ValueError("missing=iterative needs n_components, as a count below the rank")
        return self


class Storing(Options):
    name: Name | None = option(None, "Free text, to find the model by.")
    alias: Alias | None = option(None, "Point this alias at the new model, in the same transaction.")
    move_alias: bool = option(False, "Take the alias even if it points at another model.")

    @model_validator(mode="after")
    def _check_storing(self) -> Self:
        if self.move_alias and not self.alias:
            raise ValueError("move_alias needs the alias to move, as in alias=live")
        return self


class Fitting(Storing, Preparing):
    min_variance: float | None = option(None, "Keep the fewest components whose ratios reach this.", gt=0, le=1)
    align_to: str | None = option(None, "A model whose signs the new one follows.")
    store: bool = option(True, "`false` keeps nothing, and `id` is null.")
    include: Included | None = option(None, "Tables to embed. By default `coordinates`, for PCoA and `store=false`.")

    @model_validator(mode="after")
    def _check_fitting(self) -> Self:
        if self.min_variance and self.n_components:
            raise ValueError("give n_components or min_variance, not both")
        if self.alias and not self.store:
            raise ValueError("an alias needs a stored model, so leave out store=false")
        return self

    @property
    def wanted(self) -> ComponentSelection:
        if self.min_variance or self.n_components == "all":
            return ComponentSelection(share=self.min_variance)
        return ComponentSelection(self.n_components or DEFAULT_COUNT, at_most=not self.n_components)


class PcaOptions(Fitting):
    center: bool = option(True, "`false` gives the plain SVD.")
    whiten: bool = option(False, "Give the coordinates unit variance.")
    keep_rows: bool = option(True, "`false` stores nothing about single rows.")
    updatable: bool = option(False, "Keep what `update` needs. Implies `keep_rows=false`.")
    source: Name | None = option(None, "In place of `data`: files under a named root, such as `lake/2026/*.parquet`.")

    @model_validator(mode="after")
    def _check_pca(self) -> Self:
        if cause := "updatable" if self.updatable else "source" if self.source else None:
            if self.keep_rows and self.says("keep_rows"):
                raise ValueError(f"{cause} keeps no rows, so leave out keep_rows=true")
            if self.missing in ("mean", "iterative"):
                raise ValueError(f"{cause} cannot fill missing cells; use missing=drop")
        if "coordinates" in (self.include or ()) and not self.keeps_rows:
            raise ValueError("include=coordinates needs the rows, which keep_rows=false, updatable and source drop")
        return self

    @property
    def keeps_rows(self) -> bool:
        return self.keep_rows and not (self.updatable or self.source)


class Measuring(Preparing):
    metric: Metric | Literal["precomputed"] = option("precomputed", "`precomputed` means that the table is distances.")

    @model_validator(mode="after")
    def _check_measuring(self) -> Self:
        if self.metric == "precomputed" and (
            self.scale or self.features or self.preprocess != "none" or self.missing != "error"
        ):
            raise ValueError("scale, preprocess, missing and features are for a table of features: name a metric")
        return self


class PcoaOptions(Measuring, Fitting):
    correction: Correction = option("none", "Add a constant to the distances so that no eigenvalue is negative.")
    spectrum: bool | None = option(None, "Also compute every eigenvalue. By default, up to 1,000 samples.")

    @model_validator(mode="after")
    def _check_pcoa(self) -> Self:
        if self.min_variance and self.spectrum is False:
            raise ValueError("min_variance needs the spectrum, so leave out spectrum=false")
        return self
