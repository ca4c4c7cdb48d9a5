"""Signs in a table's values that it was meant to be read another way. A doubt never changes the table.

`weighed` is the one policy: a strong doubt about a file that a person saved is a refusal, and any other is a warning.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import numpy as np

from lowdim.errors import Caution, Error, Fix, InvalidTable, listed, quoted, shorten
from lowdim.io.infer import SAMPLED, Reason, Roles, feature_column, number_columns, places_features, row_labels
from lowdim.io.options import Reading, Sampling
from lowdim.io.schema import Columns, Kind, Schema, are_even
from lowdim.io.vocabulary import SUMMARY_WORDS, means, mostly_mean
from lowdim.labels import Labels, are_names, lookup, positions, same_for_r
from lowdim.matrix import Array, dense, is_sparse
from lowdim.resources import check_deadline, expect
from lowdim.table import Column, Table, as_text

SAVED_BY_PEOPLE = {"csv", "tsv", "text", "xlsx", "xls", "ods", "gct", "geo", "arff", "phylip", "triangle"}
FEWEST_ROWS = 8  # In fewer, measurements fall into patterns by chance.
HEAD_ROWS = 2000
MOST_FEATURES = 50  # Among more, chance makes patterns too, and only the ends of the table are looked at.
_EVEN = "evenly spaced"
_NUMBER = re.compile(r"[0-9]+([.,][0-9]+)?")


@dataclass(frozen=True)
class Doubt:
    """What may be wrong, and the options that would settle it."""

    code: str
    detail: str
    fixes: Sequence[Fix] = ()
    is_strong: bool = False
    row: str | None = None
    column: str | None = None
    error: type[Error] = InvalidTable


def weighed(doubts: Iterable[Doubt], format: str) -> list[Caution]:
    """Turn the doubts about a table of this format into warnings, or refuse it."""
    warnings = []
    for doubt in doubts:
        if doubt.is_strong and format in SAVED_BY_PEOPLE:
            raise doubt.error(doubt.detail, doubt.row, doubt.column, doubt.fixes)
        warnings.append(Caution.model_validate(vars(doubt)))
    return warnings


# The table may be the other way round


def about_orientation(schema: Schema) -> Iterator[Doubt]:
    """For a table whose rows were taken for the samples only for want of any sure sign."""
    for sign, is_strong in islice(_signs_of_turning(schema), 1):
        detail = f"{sign}, so the samples may be the columns. "
        detail += "Set samples_in=columns if they are, or else samples_in=rows."
        yield Doubt("maybe_transposed", detail, [{"samples_in": "columns"}, {"samples_in": "rows"}], is_strong)


def _signs_of_turning(schema: Schema) -> Iterator[tuple[str, bool]]:
    """Each sign in words, and whether it is strong."""
    names, rows, columns = schema.names, row_labels(schema), number_columns(schema)
    first = (rows[0] if rows else None) or ""
    expect(objects=2 * len(rows))
    if mostly_mean(rows[:SAMPLED], "gene"):
        yield f"The rows are named like genes or taxa, as {quoted(first)} is", True
    if len({label.upper() for label in rows if label and len(label) < 6 and means(label, "common gene")}) > 1:
        yield "The rows are named by the symbols of genes", True
    if places_features(names):
        yield "Each row has the place of a gene or a peak", True
    if mostly_mean(columns, "sample") and not (means(names[0], "samples") or mostly_mean(rows[:SAMPLED], "sample")):
        yield f"The columns are named like samples, as {quoted(columns[-1])} is", True
    if (at := feature_column(schema)) is not None and not any(means(name, "samples") for name in names[:at]):
        yield f"Column {quoted(names[at])} seems to name features", True
    if means(first, "class") and first.isalpha():
        yield f"The first row, {quoted(first)}, seems to give each column's group", True
    if odd := next((label for label in (*rows[:1], *rows[-1:]) if means(label, "unassigned reads")), None):
        yield f"The row {quoted(odd)} seems to count the reads that belong to no gene", False
    are_counts = len(columns) > 2 and Kind.FRACTION not in schema.kinds
    if rows and are_counts and means(names[0], "things counted") and schema.tells_rows_apart(0):
        yield f"The rows are counts, and column {quoted(names[0])} seems to name what was counted", False


# A column may have another role


def about_columns(table: Table, roles: Roles, options: Reading) -> Iterator[Doubt]:
    """For a table, or its first batch. Features that the caller has named are not doubted."""
    if options.features:
        return
    yield from _about_ranks(table, options)
    yield from _about_length(table)
    if table.read_as.samples_in == "rows":
        yield from _about_unlike_features(table, roles, options)
    yield from _about_set_aside(table, roles, options)


def _about_set_aside(table: Table, roles: Roles, options: Reading) -> Iterator[Doubt]:
    """Numbers became metadata because of their names. Several booleans may be a category's indicators."""
    reasons = {at: reason for at, reason in roles.metadata.items() if reason not in (Reason.KNOWN, Reason.WORDS)}
    if list(reasons.values()).count(Reason.BOOLEAN) < 2:
        reasons = {at: reason for at, reason in reasons.items() if reason != Reason.BOOLEAN}
    if not reasons:
        return
    found = [roles.names[at] for at in reasons]
    named = {roles.names[at].rpartition("[")[0] or roles.names[at]: reason.value for at, reason in reasons.items()}
    detail = f"These columns were not analysed: {_with_reasons(named)}. To analyse one, name it in features."
    choices = [list(reasons), *([at] for at in reasons if 1 < len(reasons) <= 4)]
    fixes = [_as_features(roles, options, also) for also in choices]
    yield Doubt("set_aside", detail, [*fixes, {"metadata_columns": [*options.metadata_columns, *found]}])


def _as_features(roles: Roles, options: Reading, also: Sequence[int] = ()) -> Fix:
    """The options that name the present features, and these columns too."""
    if len(roles.features) <= MOST_FEATURES:
        return {"features": [roles.names[at] for at in sorted({*roles.features, *also})]}
    aside = [roles.names[at] for at, reason in roles.metadata.items() if at not in also and reason != Reason.WORDS]
    flags = [roles.names[at] for at in also if roles.metadata[at] == Reason.BOOLEAN]
    return {"features": ["*", *flags]} | (
        {"metadata_columns": [*dict.fromkeys([*options.metadata_columns, *aside])]} if aside else {}
    )


def _with_reasons(reasons: Mapping[str, str]) -> str:
    shown = ", ".join(f"{quoted(name)} ({reason})" for name, reason in list(reasons.items())[:8])
    return shown if len(reasons) <= 8 else f"{shown} and {len(reasons) - 8:,} more"


def _about_unlike_features(table: Table, roles: Roles, options: Reading) -> Iterator[Doubt]:
    names, n_features = table.columns, len(table.columns)
    looked_at = np.arange(n_features) if n_features <= MOST_FEATURES else np.array([0, 1, 2, *range(n_features)[-3:]])
    sure, likely = dict[int, str](), dict.fromkeys(_odd_names(names), "named unlike the others")
    if len(table) >= FEWEST_ROWS and n_features > 1:
        head = table.values[:HEAD_ROWS, looked_at].astype(np.float64)
        for place, look, is_sure in _looks(head, has_names=are_names(names)):
            (sure if is_sure else likely)[int(looked_at[place])] = look
    if (total := _total_column(table.values[:SAMPLED])) is not None:
        likely[total] = "the total of the others"
    looks = dict(sorted((likely | sure).items()))
    if not looks or len(looks) == n_features:
        return
    found = [names[at] for at in looks]
    detail = (
        f"These columns do not look like measurements: {_with_reasons(dict(zip(found, looks.values(), strict=True)))}. "
    )
    detail += "List them in metadata_columns, or name all that are to be analysed in features."
    fixes: list[Fix] = [{"metadata_columns": [*options.metadata_columns, *found]}]
    if sure.get(0) == _EVEN and options.samples_in is None and options.repeated_features == "error":
        detail += " If the other columns are the samples, set samples_in=columns."
        fixes.append({"samples_in": "columns"})
    is_strong = bool(sure) and n_features - len(looks) > 1
    yield Doubt("label_like_feature", detail, [*fixes, _as_features(roles, options)], is_strong, column=found[0])


def _looks(head: Array, *, has_names: bool) -> Iterator[tuple[int, str, bool]]:
    """The columns that look like no measurement beside the others: what they look like, and whether that is sure."""
    n_rows, n_columns = head.shape
    if are_even(np.diff(head[:, 0])) and not are_even(np.diff(head[:, 1])) and head[1, 0] - head[0, 0] != 1:
        yield 0, _EVEN, True
    is_whole = head[0] == np.round(head[0])
    is_whole[is_whole] = (head[:, is_whole] % 1 == 0).all(axis=0)
    if not is_whole.any():
        return
    has_fractions, steps = (head[:SAMPLED] % 1 > 0).any(axis=0), np.diff(head, axis=0)
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(head, axis=0), axis=0), axis=0)
    are_years = is_whole & (head.min(axis=0) >= 1900) & (head.max(axis=0) <= 2100)
    are_few = (
        is_whole
        & (n_distinct > 1)
        & ((3 * n_distinct <= min(n_rows, 60)) | (3 * (steps == 1).sum(axis=0) > 2 * n_rows))
    )
    n_alike = are_few.sum() + (~is_whole & ~has_fractions).sum()  # Ratings with gaps are ratings still.
    for at in np.flatnonzero(is_whole).tolist():
        numbers, low = head[:, at], head[:, at].min()
        are_times = (((numbers > 19_000_000) & (numbers < 21_010_000)) | (numbers > 9e8)).all()
        are_codes = n_distinct[at] > 1 and low in (0, 1) and np.ptp(numbers) <= n_distinct[at]
        if (steps[:, at] > 0).all() and (3 * (steps[:, at] == 1).sum() >= len(steps) or are_times):
            yield at, "a counter or a time", True
        elif are_years[at] and 2 * are_years.sum() <= n_columns:
            yield at, "years", True
        elif are_codes and (steps[:, at] >= 0).all() and 4 * n_distinct[at] <= n_rows and has_fractions.any():
            yield at, "the codes of groups", True
        elif at == 0 and not has_names and n_distinct[0] > 0.85 * n_rows and _dwarfs_the_rest(head):
            yield at, "identifiers", True
        elif are_few[at] and 2 * n_alike < n_columns and (low > 0 or 2 * has_fractions.sum() >= n_columns):
            yield at, "a few whole numbers", False


def _dwarfs_the_rest(head: Array) -> bool:
    medians = np.median(np.abs(np.nan_to_num(head[:SAMPLED])), axis=0)
    return bool(medians[0] > max(1e4, 100 * medians[1:].max()))


def _odd_names(names: Labels) -> list[int]:
    """The few columns at either end, where nearly all others are one word with a number, as wavelengths are."""
    if not are_names(names) or len(names) < FEWEST_ROWS:
        return []
    places = range(len(names))
    ends = sorted({*places[:10], *places[-10:]})
    stems = {at: _NUMBER.sub("#", names[at][:100]) for at in {*ends, *places[:: 1 + len(names) // 40]}}
    stem, count = Counter(stems.values()).most_common(1)[0]
    return [at for at in ends if "#" not in stems[at]] if "#" in stem and count >= max(6, 0.7 * len(stems)) else []


def _total_column(head: Array) -> int | None:
    """The column that is the sum of all others, up to rounding."""
    if min(head.shape) < 3 or not (is_half := np.isclose(head[0], head[0].sum() / 2, rtol=0.005, atol=0)).any():
        return None
    halves = np.nansum(head, axis=1) / 2
    found = (at for at in np.flatnonzero(is_half)[:3].tolist() if np.allclose(head[:, at], halves, rtol=0.005, atol=0))
    return next(found, None) if np.ptp(halves) > 0.05 * np.abs(halves).max() else None


def _about_length(table: Table) -> Iterator[Doubt]:
    """Two columns of labels cross, with at most one row for each pair, and only one feature varies with both."""
    if len(table.columns) > 4 or len(table) < 4 or not are_names(table.columns):
        return
    head = table.rows(slice(100 * HEAD_ROWS))
    labels: dict[str, Column] = {head.read_as.id_column: list(head.index)} if head.read_as.id_column else {}
    keys = {}
    for name, column in list((labels | head.metadata).items())[:8]:
        expect(objects=5 * len(head))
        places = dict[str | None, int]()
        codes = np.array([places.setdefault(label, len(places)) for label in as_text(column)])
        if 1 < len(places) <= len(head) / 2:
            keys[name] = codes, np.unique(codes, return_index=True)[1][codes]
    for (first, (down, first_rows)), (second, (across, other_rows)) in combinations(keys.items(), 2):
        expect(cells=50 * len(head))
        if len(np.unique(down * len(head) + across)) < len(head):
            continue
        values = np.nan_to_num(head.values)
        varying = np.flatnonzero(
            (values != values[first_rows]).any(axis=0) & (values != values[other_rows]).any(axis=0)
        )
        if len(varying) != 1:
            continue
        is_feature_first = means(first, "features", "features or samples", "things counted") or means(
            second, "samples", "key"
        )
        pair = [second, first] if is_feature_first else [first, second]
        fixes = [{"pivot": [*sides, table.columns[varying[0]]]} for sides in (pair, pair[::-1])]
        detail = (
            f"The table seems to be long, with a row for each {quoted(pair[0])} and {quoted(pair[1])}. To make one row "
            f"of each sample, set pivot={shorten(','.join(fixes[0]['pivot']), 200)}."
        )
        yield Doubt("long_table", detail, [*fixes, {"features": list(table.columns)}], len(table.columns) == 1)
        return


def _about_ranks(table: Table, options: Reading) -> Iterator[Doubt]:
    """Features such as `a` and `a|b` would count the same reads twice."""
    if are_names(table.columns) and (fixes := _ranks_to_choose(table.columns, table.values, options)):
        detail = (
            "Some features are higher ranks that sum up others. Choose one rank with features and exclude_features, "
            "in which * is a wildcard."
        )
        yield Doubt("nested_features", detail, fixes, is_strong=True)


def _ranks_to_choose(names: Labels, numbers: Array, options: Reading) -> list[Fix]:
    some = "".join(names[:100])
    separator = max("|;", key=some.count)
    if separator not in some:
        return []
    expect(objects=10 * len(names))
    known, parents = positions(names), [name.rpartition(separator)[0] for name in names]
    pairs = np.array(
        [(known[parent], at) for at, parent in enumerate(parents) if parent and parent in known], dtype=np.intp
    )
    if len(pairs) < 2:
        return []
    totals = np.nansum(numbers, axis=0)
    if (totals[pairs[:, 1]] > 1.01 * totals[pairs[:, 0]]).mean() > 0.1:
        return []
    ranks = {name.count(separator): name.rpartition(separator)[2][:3] for name in names}
    sizes = Counter(name.count(separator) for name in names)
    ranks_of_several = (depth for depth in ranks if sizes[depth] > 1)
    depths = sorted(
        ranks_of_several,
        key=lambda depth: (not means(ranks[depth], "species rank"), -depth if means(ranks[depth], "rank") else depth),
    )
    return [_at_depth(depth, separator, options, is_last=depth == max(ranks)) for depth in depths]


def _at_depth(depth: int, separator: str, options: Reading, *, is_last: bool) -> Fix:
    pattern = f"*{separator}" * depth + "*"
    return {"features": [pattern]} | (
        {} if is_last else {"exclude_features": [*options.exclude_features, f"*{separator}{pattern}"]}
    )


# A sample may be none


def about_samples(table: Table, upright: Columns, options: Reading) -> Iterator[Doubt]:
    """For a table that had its samples in columns."""
    samples = table.index
    unassigned = upright.numbers[:, :2]
    has_unassigned = all(means(name, "unassigned reads") for name in upright.names[:2]) and unassigned.any()
    if len(samples) == 3 and has_unassigned and not np.ptp(unassigned, axis=0).any():
        detail = (
            "The three columns have the same unmapped reads, so they seem to be one sample's, counted by strand. "
            "Take the column for your strandedness from each sample's file, and send those side by side."
        )
        yield Doubt("label_like_sample", detail, is_strong=True)
    is_numbered = [bool(_NUMBER.search(name)) for name in samples[:SAMPLED]]
    n_leading = is_numbered.index(True) if True in is_numbered else 0
    if n_leading and all(is_numbered[n_leading:]) and len(samples) >= 2 * n_leading + 2:
        found = list(samples[:n_leading])
        detail = f"These columns were taken for samples, but are named unlike the others: {listed(found)}. "
        detail += "If they describe the features, list them in metadata_columns."
        yield Doubt(
            "label_like_sample",
            detail,
            [
                {"metadata_columns": [*options.metadata_columns, *found]},
                {"samples": list(samples) if len(samples) <= MOST_FEATURES else ["*"]},
            ],
        )


def about_symmetry(table: Table, options: Reading) -> Iterator[Doubt]:
    """A correlation or covariance matrix has the same features in its rows as in its columns."""
    n_features = len(table.columns)
    is_square = 1 < n_features <= len(table) <= n_features + len(table.metadata)
    if (
        options.strict
        or options.samples_in == "rows"
        or not (is_square and are_names(table.index) and are_names(table.columns))
    ):
        return
    in_order = all(map(same_for_r, table.index, table.columns))
    rows = list(range(n_features)) if in_order else lookup(table.columns, table.index)
    if -1 not in rows and _is_covariance(dense(table.values[rows[:200]][:, :200]).astype(np.float64)):
        detail = (
            "The table is symmetric, and its rows are named as its columns are, so it looks like a correlation or "
            "covariance matrix. Send the samples that it was computed from, with scale=true for correlations."
        )
        yield Doubt("looks_like_covariances", detail, is_strong=True)


def _is_covariance(square: Array) -> bool:
    square = np.nan_to_num(np.where(np.isnan(square), square.T, square))
    variances = square.diagonal()
    if variances.min() < 0 or not variances.any():
        return False
    bounds = np.outer(np.sqrt(variances), np.sqrt(variances))
    return bool((abs(square - square.T) <= 1e-3 * bounds).all() and (abs(square) <= 1.01 * bounds).all())


@dataclass(frozen=True)
class _Totals:
    """Each column's sum, count, least and greatest value over some rows, with missing cells left out."""

    sums: Array
    counts: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Array) -> "_Totals":
        sums, counts = rows.sum(axis=0, dtype=np.float64), np.full(rows.shape[1], len(rows))
        if np.isnan(sums).any():
            sums, counts = np.nansum(rows, axis=0, dtype=np.float64), (~np.isnan(rows)).sum(axis=0)
        some = rows[:: max(1, len(rows) // 100)]
        return cls(sums, counts, np.fmin.reduce(some, initial=np.inf), np.fmax.reduce(some, initial=-np.inf))

    def __add__(self, other: "_Totals") -> "_Totals":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Totals(self.sums + other.sums, self.counts + other.counts, low, high)

    def without(self, row: Array) -> "_Totals":
        return replace(self, sums=self.sums - np.nan_to_num(row), counts=self.counts - ~np.isnan(row))

    def are_given_by(self, row: Array, *, named: bool) -> bool:
        """Tell whether a row holds these sums or means. Without a telling name, it must hold every sum."""
        telling = (self.sums != 0) & (self.counts >= (2 if named else 3)) & ~np.isnan(row)
        if not named:
            return bool(telling.sum() > 1 and np.isclose(row, self.sums, rtol=1e-4, atol=0)[telling].all())
        means = self.sums / np.maximum(self.counts, 1)
        is_sum = np.isclose(row, self.sums, rtol=0.01, atol=0)
        is_mean = abs(row - means) <= np.minimum(0.01 * abs(means), 0.03 * (self.high - self.low))
        return any(2 * agrees[telling].sum() > telling.sum() for agrees in (is_sum, is_mean))


@dataclass(frozen=True)
class _Suspect:
    key: str
    """How `exclude` names the row."""
    row: Array
    named: bool


@dataclass
class SummaryRows:
    """Finds rows that total or average others, as a table's batches go by. As a sample, one would be all of PC1."""

    found: list[str] = field(default_factory=list)
    format: str = ""
    _closed: _Totals | None = None
    """Of the samples above the last summary row."""
    _open: _Totals | None = None
    """Of the samples since."""
    _ends: list[_Suspect] = field(default_factory=list)
    """First and last rows, which may sum up rows that have yet to be seen."""

    def scan(self, table: Table, leaving: Array) -> None:
        """Take in the next batch. Rows that are `leaving` count in the sums, but are never reported."""
        if is_sparse(table.values):  # Programs write these, and add no totals.
            return
        if not len(table) or not (are_names(table.index) or any(map(_is_text, table.metadata.values()))):
            return
        self.format = table.read_as.format
        expect(cells=2 * table.values.size, objects=len(table) * (1 + len(table.metadata)) / 2)
        is_first, start, suspects = self._all() is None, 0, dict(_named_like_summaries(table))
        for at, key in suspects.items():
            check_deadline()
            if at < start:
                continue
            self._add(table.values[start:at])
            start = at
            if any(some and some.are_given_by(table.values[at], named=True) for some in (self._open, self._all())):
                start = self._close(table, leaving, at, key)
        self._add(table.values[start:])
        ends = ([0] if is_first else []) + ([len(table) - 1] if start < len(table) else [])
        self._ends = self._ends[:1] + [
            _Suspect(suspects.get(at, table.index[at]), table.values[at].astype(np.float64), at in suspects)
            for at in ends
            if not leaving[at] and (at in suspects or are_names(table.index))
        ]

    def __add__(self, other: "SummaryRows") -> "SummaryRows":
        """Join the findings of two files. A row at an end of either may sum up both."""
        found = self._confirmed() + other._confirmed()
        return SummaryRows(
            found, self.format or other.format, _joined(self._all(), other._all()), None, self._ends + other._ends
        )

    def doubts(self, options: Sampling) -> Iterator[Doubt]:
        """The doubt about all that were found, unless the options have said that they are samples."""
        has_said_all = options.strict or (options.samples_in and options.id_column and options.features)
        keys = [key for key in dict.fromkeys(self._confirmed()) if key not in options.samples]
        if keys and not has_said_all:
            detail = (
                f"These rows sum up others, and are no samples: {listed(keys)}. Remove them, or name them in exclude."
            )
            yield Doubt("summary_rows", detail, [{"exclude": [*options.exclude, *keys]}], is_strong=True, row=keys[0])

    def _confirmed(self) -> list[str]:
        if (whole := self._all()) is None:
            return self.found
        ends = (end for end in self._ends if whole.without(end.row).are_given_by(end.row, named=end.named))
        return self.found + [end.key for end in ends]

    def _all(self) -> _Totals | None:
        return _joined(self._closed, self._open)

    def _add(self, rows: Array) -> None:
        if len(rows):
            self._open = _joined(self._open, _Totals.of(rows))

    def _close(self, table: Table, leaving: Array, at: int, key: str) -> int:
        """Record a summary row, and other statistics from it to the table's end. Gives the position after them."""
        self._closed, self._open, end = self._all(), None, at + 1
        rest = table.index[end : end + 10]
        if end + len(rest) == len(table) and all(means(text, "statistic", "summary") for text in rest):
            end = len(table)
        keys = [key, *table.index[at + 1 : end]]
        self.found += [key for key, is_leaving in zip(keys, leaving[at:end], strict=True) if not is_leaving]
        return end


def _joined(first: _Totals | None, second: _Totals | None) -> _Totals | None:
    return first + second if first and second else first or second


def _is_text(column: object) -> bool:
    return isinstance(column, list)


def _named_like_summaries(table: Table) -> Iterator[tuple[int, str]]:
    """Give the positions of rows with a word such as Total, in order, each with the way that `exclude` names it."""
    columns = {f"{name}:": column for name, column in table.metadata.items() if isinstance(column, list)}
    found: dict[int, str] = {}
    for prefix, texts in [*columns.items(), *([("", table.index)] if are_names(table.index) else [])]:
        joined = "\n".join(filter(None, texts)).lower()
        if any(word in joined for word in SUMMARY_WORDS):
            expect(objects=10 * len(texts))
            rows = [at for at, text in enumerate(texts) if text and means(text[:40], "summary")]
            if 2 * len(rows) <= len(texts) + 1:  # Otherwise the word is part of the samples' own names.
                found |= {at: table.index[at] if are_names(table.index) else f"{prefix}{texts[at]}" for at in rows}
    return iter(sorted(found.items()))
