"""A table with its samples in columns, turned round. The columns that describe its features become their metadata."""

import re
from collections import defaultdict

import numpy as np

from lowdim.errors import InvalidTable, listed
from lowdim.io.cells import Cells, TextCells
from lowdim.io.layout.labels import label_column
from lowdim.io.layout.names import look_like_genes, names_annotation, names_keys, place_features
from lowdim.io.layout.orientation import SAMPLED, feature_column
from lowdim.io.layout.profile import ColumnProfile
from lowdim.io.options import Reading
from lowdim.io.plan import ReadPlan
from lowdim.labels import Labels, expand, matching, numbered, positions, split_choices, take
from lowdim.resources import expect

_MEASURE = (
    r"(?:lfq|intensity|ibaq|peptides|counts?|coverage \[%\]|abundances?|area|num|frac|tpm|[fr]pkm|cpm|avg_signal|pval)"
)
_PREFIX = re.compile(rf"(?i)((?:.*[ _.])?{_MEASURE}[ _.:]+).+")
_SUFFIX = re.compile(rf"(?i).+?([ _.]{_MEASURE})")


def transposed(profile: ColumnProfile, options: Reading, plan: ReadPlan | None) -> tuple[Cells, Reading, list[str]]:
    """Give the cells with their samples in rows, the options that are left to apply, and the columns left out.

    Rows of text stay, and become metadata.
    """
    cells, names = profile.cells, profile.names
    label = _label(profile, options)
    features = cells.index if label is None else [text or "" for text in profile.written(label)]
    kept = np.array(
        _samples(profile, options, label, features or (), plan.options.samples if plan else ()), dtype=np.intp
    )
    others = np.setdiff1d(np.arange(profile.n_columns), kept).tolist()
    left_out = {names[at]: at for at in others if at != label and names[at]}
    samples = cells.columns(kept) if others else cells
    texts, line_of = samples.text_cells, samples.line_of
    turned = Cells(
        samples.numbers.T,
        texts and TextCells(texts.columns, texts.rows, texts.text),
        names=features,
        index=take(names, kept) if cells.names else numbered(len(kept)),
        annotation_rows=cells.annotation_rows,
        is_saved=cells.is_saved,
        is_transposed=True,
        line_of=line_of and (lambda row, column: line_of(column, row)),
        feature_metadata={
            name: profile.metadata(at) for name, at in left_out.items() if _describes(profile, at, options)
        },
    )
    known = positions(names)
    about_rows = [choice for choice in split_choices(options.metadata_columns, known) if not matching(choice, known)]
    return turned, options.model_copy(update={"id_column": None, "metadata_columns": tuple(about_rows)}), list(left_out)


def _describes(profile: ColumnProfile, column: int, options: Reading) -> bool:
    """Tell a column that describes the features from a sample that `samples` did not choose, or an empty one."""
    if profile.has_no_values(column):
        return False
    name = profile.names[column]
    is_declared = column in profile.cells.annotation_columns or name in options.metadata_columns
    return not options.samples or is_declared or profile.is_words(column) or names_annotation(name) or names_keys(name)


def _label(profile: ColumnProfile, options: Reading) -> int | None:
    """Give the column of the features' names. They may repeat, and may be gene numbers or wavelengths."""
    named = None if options.id_column else feature_column(profile)
    has_words = profile.n_texts[0] and not profile.n_numbers[0]
    if named is not None and not (profile.cells.index or (named and has_words)):
        return named
    label = label_column(profile, options, "features")
    if label is not None or profile.cells.index:
        return label
    return 0 if has_words or (profile.n_rows > 7 and profile.is_evenly_spaced(0)) else None


def _samples(profile: ColumnProfile, options: Reading, label: int | None, features: Labels, kinds: Labels) -> list[int]:
    """Give the columns that are samples: those that the caller names, or else all that hold measurements.

    `kinds` are the wildcards that picked a model's own samples.
    """
    names, known = profile.names, positions(profile.names)
    given = set(expand(options.metadata_columns, names))
    aside = {at for at, name in enumerate(names) if name in given} | {label, *profile.unused}
    choices = split_choices(options.samples, known) or [
        kind for kind in kinds if _is_kind(kind) and matching(kind, known)
    ]
    if choices and all(matching(choice, known) for choice in choices):
        chosen, by_name = set(expand(choices, names)), set(choices)
        named = (at for at, name in enumerate(names) if name in chosen and at not in aside)
        return [at for at in named if names[at] in by_name or not profile.is_words(at)]
    aside |= _annotations(profile, label)
    by_their_names = _named_as_annotations(profile, features) - aside
    samples = [at for at in range(profile.n_columns) if at not in aside and at not in by_their_names]
    if not samples:
        raise InvalidTable(f"The table has no column of numbers to take for a sample; it has {listed(names)}.")
    if not choices:
        _require_more_than_strands(profile, features, samples)
        _require_one_measure(take(names, np.array(samples)))
        _require_apart(names, samples, by_their_names)
    return samples


def _is_kind(wildcard: str) -> bool:
    """Tell `*_num` or `LFQ *`, which say what the columns hold, from `wt*`, which only chose among samples."""
    return bool(_SUFFIX.fullmatch(wildcard) or _PREFIX.fullmatch(wildcard))


def _annotations(profile: ColumnProfile, label: int | None) -> set[int]:
    """Give the columns that are surely no samples: words, blanks, identifiers, and those that the format names."""
    cells, names = profile.cells, profile.names
    expect(objects=10 * profile.n_columns)
    found = {*cells.annotation_columns, *filter(profile.is_words, np.flatnonzero(profile.n_texts).tolist())}
    found |= {at for at, name in enumerate(names[:4]) if names_keys(name) and profile.is_whole(at)}
    if cells.is_saved and cells.names:
        found |= set(profile.without_values())
    found |= {at for at in range(label or 0) if not names[at]}
    found |= set(range(cells.n_features or profile.n_columns, profile.n_columns))
    return found


def _named_as_annotations(profile: ColumnProfile, features: Labels) -> set[int]:
    """Give the columns such as `Start` and `Length`, if the rows are genes or peaks."""
    if feature_column(profile) is None and not (look_like_genes(features[:SAMPLED]) or place_features(profile.names)):
        return set()
    return {at for at, name in enumerate(profile.names) if names_annotation(name)}


def _require_more_than_strands(profile: ColumnProfile, features: Labels, samples: list[int]) -> None:
    """Refuse STAR's counts of one sample. Its three columns differ in strand, and share their unmapped reads."""
    if len(samples) == 3 and list(features[:2]) == ["N_unmapped", "N_multimapping"]:
        unassigned = profile.cells.numbers[:2, samples]
        if unassigned.any() and not np.ptp(unassigned, axis=1).any():
            raise InvalidTable(
                "This is STAR's file for one sample, whose three columns count its reads by strand. Take the column "
                "for your strandedness from each sample's file, and send those side by side."
            )


def _require_apart(names: Labels, samples: list[int], annotations: set[int]) -> None:
    """Refuse columns that are named as annotations are, but stand among the samples, and so may be samples too."""
    if among := [names[at] for at in sorted(annotations) if samples[0] < at < samples[-1]]:
        raise InvalidTable(
            f"The columns {listed(among)} may be samples, or may describe the features. Name all samples in samples.",
            column=among[0],
            fixes=[{"samples": [names[at] for at in sorted(chosen)]} for chosen in (samples, {*samples, *annotations})],
        )


def _require_one_measure(names: Labels) -> None:
    """Refuse columns that come in families such as `a_num`, `a_frac`, or of which one family stands among others."""
    families: dict[str, list[str]] = defaultdict(list)
    for name in names:
        if found := _SUFFIX.fullmatch(name):
            families[f"*{found[1]}"].append(name)
        elif found := _PREFIX.fullmatch(name):
            families[f"{found[1]}*"].append(name)
    size = max(map(len, families.values()), default=0)
    if size < 2 or size == len(names):
        return
    largest = sorted((key for key in families if 2 * len(families[key]) > size), key=_rank)
    known = positions(names)
    choices = [[key] if matching(key, known) == families[key] else families[key] for key in largest]
    raise InvalidTable(
        f"Not every column seems to be a sample: some are of the kinds {listed(largest)}. Name those of one kind in "
        "samples, or set samples=* if each column is a sample.",
        fixes=[*({"samples": choice} for choice in choices), {"samples": ["*"]}],
    )


def _rank(family: str) -> bool:
    """Put MaxQuant's normalised intensities first."""
    return "lfq" not in family.lower()
