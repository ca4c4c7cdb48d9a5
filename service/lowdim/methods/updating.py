"""More rows for an updatable PCA. The result equals one fit on all the rows."""

from dataclasses import dataclass, replace

import numpy as np

from lowdim.errors import Conflict, NotAvailable
from lowdim.io.dataset import Batches, Dataset, Parts
from lowdim.io.options import Sampling
from lowdim.methods.deriving import aligned, reoriented, rotated_as
from lowdim.methods.incremental import Accumulator, Tally, model_of_root
from lowdim.methods.model import Model, UpdateState
from lowdim.methods.options import Naming
from lowdim.methods.pca import Pca, PcaOptions
from lowdim.methods.rotated import Rotated, unrotated
from lowdim.numerics import eigen
from lowdim.numerics.moments import ScatterRoot
from lowdim.options import Name, option
from lowdim.preprocessing.missing import AT_AN_UPDATE
from lowdim.preprocessing.pipeline import Pipeline
from lowdim.preprocessing.step import UnknownColumns
from lowdim.resources import expect, reserve


class UpdateOptions(Naming, Sampling):
    """The options of an update. All others are those of the first fit."""

    source: Name | None = option(None, "In place of `data`: files under a named root.")


@dataclass(frozen=True)
class Addition:
    """New rows, reduced so that they can be added to any model that prepares rows as `pipeline` does."""

    pipeline: Pipeline
    tally: Tally

    @classmethod
    def read(cls, dataset: Dataset, parent: Model, options: UpdateOptions) -> "Addition":
        """Read and reduce new rows for a model."""
        pipeline = parent.pipeline.advising(AT_AN_UPDATE)
        parts = _parts(dataset, parent, pipeline.plan.applied_to(options))
        tally, root = Accumulator(pipeline, dataset.sample_choice(options), UnknownColumns.IGNORED).scan(parts, options)
        doubts = [warning for warning in tally.warnings if warning.code == "summary_rows"]
        return cls(pipeline, replace(tally, moments=root() if tally.moments else None, warnings=doubts))

    def added_to(self, parent: Model, name: str | None) -> Model:
        """Give the model of the parent's rows and these."""
        if isinstance(parent.ordination, Rotated):
            return rotated_as(self.added_to(unrotated(parent), name), parent)
        state, summary = parent.update_state, parent.summary
        if state is None or _preparation(parent.pipeline) != _preparation(self.pipeline):
            raise Conflict("The alias has moved to a model of other features or options. Nothing was added to it.")
        reserve(8 * state.scatter.root.nbytes, "Analyse fewer features")
        expect(flops=30 * state.scatter.root.size * min(state.scatter.root.shape))
        tally = _tally_of(parent, state) + self.tally
        assert isinstance(tally.moments, ScatterRoot)
        options = PcaOptions.model_validate(summary.options | {"name": name or summary.name, "include": ()})
        model = model_of_root(tally.moments, tally, parent.pipeline, options, summary.input)
        model = replace(model, feature_metadata=parent.feature_metadata)
        return _oriented_as(_with_earlier_q(model, parent, state), parent).described(parent=summary.id)


def _parts(dataset: Dataset, parent: Model, options: UpdateOptions) -> Parts:
    if parent.update_state is None:
        raise NotAvailable("This model does not keep what an update needs. Fit a PCA with updatable=true.")
    plan, n_before = parent.pipeline.plan, parent.update_state.n_read
    if options.source is None:
        return Batches(dataset.open(options, plan=plan), options, plan, n_before)
    files = dataset.files(options.source, options).read_by(plan)
    return files.numbered(n_before) if options.chooses_samples else files


def _preparation(pipeline: Pipeline) -> tuple[object, ...]:
    return list(pipeline.inputs), list(pipeline.plan.options.na_values), pipeline.missing.policy, pipeline.steps


def _tally_of(model: Model, state: UpdateState) -> Tally:
    missing = model.pipeline.missing
    assert missing.means is not None
    return replace(
        Tally.empty(model.pipeline),
        moments=state.scatter,
        n_read=state.n_read,
        n_dropped=state.n_dropped,
        raw_sums=missing.means * model.summary.n_samples,
        missing_counts=missing.counts,
        warnings=[warning for warning in model.summary.warnings if warning.code in ("label_like_feature", "set_aside")],
    )


def _with_earlier_q(model: Model, parent: Model, state: UpdateState) -> Model:
    """Join the distribution of Q among the parent's rows to that among the new ones, which `model` has."""
    before, after = parent.ordination, model.ordination
    assert isinstance(before, Pca) and isinstance(after, Pca)
    joined = parent.q_distribution.carried_over(state.scatter, before.solution, after.solution)
    if after.q_distribution is not None:
        joined = joined.mixed(after.q_distribution, 1 - parent.summary.n_samples / model.summary.n_samples)
    return replace(model, ordination=replace(after, q_distribution=joined))


def _oriented_as(model: Model, parent: Model) -> Model:
    """Carry over the signs and names that `derive` or `align_to` chose.

    The new model's `align_to` records that, since chosen signs may happen to be the usual ones for a while.
    """
    chosen, usual = parent.ordination.components, model.ordination.components
    is_renamed = chosen != Pca.usual_names(len(chosen))
    is_flipped = (eigen.signs(parent.ordination.loadings()) < 0).any()
    if not (parent.summary.options["align_to"] or is_renamed or is_flipped):
        return model
    names = (chosen + usual[len(chosen) :])[: len(usual)]
    model = reoriented(aligned(model, parent), np.ones(len(names)), names)
    return model.described(options=model.summary.options | {"align_to": parent.summary.id})
