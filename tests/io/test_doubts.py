"""Values raise doubts: a refusal where a person saved the file and the doubt is strong, and else a warning."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

import lowdim
from lowdim.errors import InvalidOption
from tests.harness.answers import counts, iris, signal
from tests.io.test_infer import FORMATS

RNG = np.random.default_rng(0)
BASE = pd.DataFrame(signal(24, 4).round(3), columns=["stem", "leaf", "root", "seed"])
COUNTS = pd.DataFrame(counts(24, 5, level=20).astype(int), columns=list("abcde"))
SPECTRA = pd.DataFrame(signal(24, 80).round(3)).add_prefix("nm")
PLOTS = [f"p{at}" for at in range(24)]
LONG = BASE.assign(bed=PLOTS).melt("bed", var_name="organ")
TOTALLED = pd.concat([BASE, BASE.sum().to_frame().T], ignore_index=True)
RANKS = COUNTS.set_axis(["A|x", "A|y", "B|x", "B|y", "B|z"], axis=1)
SCORED = COUNTS.set_axis(["score", "a1", "a2", "b1", "b2"], axis=1)


def labelled(name, labels, frame):
    return pd.concat([pd.DataFrame({name: labels}), frame], axis=1)


DOUBTED = {
    "a class": ("set_aside", False, BASE.assign(batch=np.arange(24) % 3, year=2020)),
    "a class beside spectra": ("set_aside", False, SPECTRA.assign(batch=np.arange(24) % 3, plot_id=7)),
    "indicators": ("set_aside", False, BASE.join(pd.get_dummies(list("abc") * 8))),
    "a counter": ("label_like_feature", True, BASE.assign(n=range(24))),
    "years": ("label_like_feature", True, BASE.assign(when=[2019, 2021] * 12)),
    "sorted codes": ("label_like_feature", True, BASE.assign(wine=np.arange(24) // 8)),
    "even steps": ("label_like_feature", True, labelled("t", np.arange(24) / 4, BASE)),
    "codes": ("label_like_feature", False, BASE.assign(shelf=np.arange(24) % 4)),
    "a counter within groups": ("label_like_feature", False, BASE.assign(tree=np.arange(24) % 12 + 1)),
    "a total": ("label_like_feature", False, COUNTS.assign(all=COUNTS.sum(axis=1))),
    "a name among wavelengths": ("label_like_feature", False, SPECTRA.assign(water=BASE["stem"], batch=1)),
    "genes in rows": ("maybe_transposed", True, labelled("x", [f"ASV{at}" for at in range(24)], COUNTS)),
    "one odd label": ("maybe_transposed", False, labelled("x", [*PLOTS[1:], "__no_feature"], COUNTS)),
    "species in rows": ("maybe_transposed", False, labelled("Bird species", PLOTS, COUNTS)),
    "a long table": ("long_table", True, LONG),
    "a long table with a covariate": ("long_table", False, LONG.assign(age=np.tile(BASE["stem"], 4))),
    "a row of totals": ("summary_rows", True, labelled("bed", [*PLOTS, "Total"], TOTALLED)),
    "ranks": ("nested_features", True, RANKS.assign(A=COUNTS["a"] + COUNTS["b"], B=COUNTS.iloc[:, 2:].sum(axis=1))),
    "an annotation": ("label_like_sample", False, labelled("gene", PLOTS, SCORED)),
}


def doubts_of(body, **options):
    return {warning.code: warning for warning in lowdim.pca(body, **options).summary.warnings}


@pytest.mark.parametrize("format", ["csv", "records", "parquet"])
@pytest.mark.parametrize("name", DOUBTED)
def test_each_doubt_is_raised_by_one_policy_and_each_fix_removes_it(name, format):
    code, is_strong, frame = DOUBTED[name]
    body, warning = FORMATS[format](frame), doubts_of(frame)[code]
    if is_strong and format == "csv":
        with pytest.raises(lowdim.Error) as raised:
            lowdim.pca(body)
        assert (raised.value.detail, raised.value.fixes) == (warning.detail, warning.fixes)
    else:
        assert doubts_of(body)[code] == warning
    assert warning.fixes
    for fix in warning.fixes:
        assert code not in doubts_of(body, **fix), fix


@pytest.mark.parametrize("name", ["a class", "a counter", "a row of totals"])
def test_rows_that_come_in_batches_are_doubted_alike(name):
    code, _, frame = DOUBTED[name]
    assert doubts_of(frame, updatable=True)[code] == doubts_of(frame)[code]


def test_a_correlation_matrix_from_a_program_is_warned_of():
    assert not doubts_of(BASE.corr())["looks_like_covariances"].fixes


def test_what_the_options_have_said_is_not_doubted():
    frame = DOUBTED["a row of totals"][2].assign(n=range(25))
    said = {"id_column": "bed", "samples_in": "rows", "features": list(frame)[1:]}
    for options in (said, {"id_column": "bed", "strict": True}):
        assert not doubts_of(FORMATS["csv"](frame), scale=True, **options)


ORDINARY = {
    "iris": iris(),
    "wine": datasets.load_wine(as_frame=True).data,
    "cancer": datasets.load_breast_cancer(as_frame=True).data,
    "digits": datasets.load_digits(as_frame=True).data,
    "exercises": datasets.load_linnerud(as_frame=True).frame,
    "counts": pd.DataFrame(counts(30, 25, level=0.5)).add_prefix("taxon"),
    "ratings": pd.DataFrame(RNG.integers(1, 6, (40, 12))).add_prefix("q"),
    "spectra": SPECTRA,
    "visits": BASE.assign(mouse=np.repeat(list("abcdefgh"), 3), visit=list("uvw") * 8),
    "shares": COUNTS.div(COUNTS.sum(axis=1), axis=0),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_tables_raise_no_doubt(name):
    assert not lowdim.read_table(FORMATS["csv"](ORDINARY[name])).read_as.warnings


@pytest.mark.parametrize("test", [lowdim.permanova, lowdim.permdisp])
def test_a_column_that_gives_the_groups_is_not_said_to_be_set_aside(test):
    table = BASE.assign(batch=np.arange(24) % 3)
    assert test(table, group="batch", metric="euclidean").warnings == []
    (warning,) = test(table.assign(year=2020), group="batch", metric="euclidean").warnings
    assert warning.code == "set_aside"


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (lowdim.pca, {"pivot": "bed,organ,value", "samples_in": "columns"}),
        (lowdim.pcoa, {"pivot": "bed,organ,value"}),
        (lowdim.pcoa, {"absent_features": "zero"}),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(fit, options):
    with pytest.raises(InvalidOption, match=next(iter(options))):
        fit(LONG, **options)


def test_the_one_question_that_nobody_skipped_is_not_doubted():
    answers = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (60, 5)), columns=list("abcde"))
    answers = answers.mask(np.eye(60, 5, 1, bool))
    assert [warning.code for warning in lowdim.pca(answers, missing="drop").summary.warnings] == ["dropped_rows"]
