import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import lowdim
from lowdim.analysis.formula import parse_terms
from lowdim.numerics.design import Design
from lowdim.numerics.permanova import Comparisons, permanova
from lowdim.numerics.permdisp import permuted_f_ratios, squares_to_centers
from lowdim.numerics.permutations import Orders, benjamini_hochberg, p_value
from tests.harness.answers import close, gower
from tests.harness.server import ok

R = json.loads((Path(__file__).parents[1] / "fixtures/r/group_tests.json").read_text())
COUNTS = pd.DataFrame(R["counts"]).add_prefix("species").add_prefix("s", axis=0)
STUDY = pd.DataFrame(R["study"], COUNTS.index)


def run(study=STUDY, test=lowdim.permanova, **options):
    return test(COUNTS, study, **{"metric": "braycurtis", "permutations": 99} | options)


def refusal(code, study=STUDY, **options):
    with pytest.raises(lowdim.Error) as raised:
        run(study, **options)
    assert raised.value.code == code, raised.value
    return raised.value


def codes(result):
    return [warning.code for warning in result.warnings if warning.code != "uneven_totals"]


def same_chance(ours, theirs):
    assert abs(ours - theirs) < 4 * np.sqrt(theirs / 1500) + 1e-3


@pytest.mark.parametrize("case", R["adonis2"], ids=lambda case: " ".join(case["options"].values()))
def test_permanova_equals_adonis2(case):
    result = run(permutations=1999, **case["options"])
    assert result.residual.model_dump() == pytest.approx(case["residual"], rel=1e-9)
    for ours, theirs in zip(result.terms, case["terms"], strict=True):
        assert set(ours.term.split(":")) == set(theirs["term"].split(":"))
        for name in ("df", "sum_of_squares", "r_squared", "pseudo_f"):
            close(getattr(ours, name), theirs[name])
        same_chance(ours.p_value, theirs["p_value"])


@pytest.mark.parametrize("case", R["betadisper"], ids=lambda case: " ".join(map(str, case["options"].values())))
def test_permdisp_equals_betadisper(case):
    result = run(test=lowdim.permdisp, permutations=1999, **case["options"])
    tolerance = 1e-9 if case["options"]["center"] == "centroid" else 1e-3  # vegan's optimiser stops early.
    close(result.f, case["f"], tolerance)
    assert result.mean_distances == pytest.approx(case["mean_distances"], rel=tolerance)
    same_chance(result.p_value, case["p_value"])


def test_on_a_line_the_spatial_median_is_the_median():
    parts = [np.array(part, float) for part in ([1, 2, 2, 3, 4, 9], [0, 1, 7], [5], [2, 2, 2, 8], [3, 6])]
    values, groups = np.concatenate(parts), np.repeat(range(5), list(map(len, parts)))
    found = squares_to_centers(np.subtract.outer(values, values) ** 2, groups, "median")
    assert found == pytest.approx(np.concatenate([(part - np.median(part)) ** 2 for part in parts]))


def false_alarms(groups, rows, tries=300, **options):
    """The share of PERMDISPs that are significant at 5%."""
    study = pd.DataFrame({"kind": list(map(str, groups)), "block": options.pop("blocks", 0)})
    options = {"metric": "euclidean", "group": "kind", "permutations": 99} | options
    rng = np.random.default_rng(0)
    return np.mean([lowdim.permdisp(rows(rng), study, **options).p_value <= 0.05 for _ in range(tries)])


@pytest.mark.parametrize(
    ("sizes", "width", "metric"),
    [((4, 16), 3, "euclidean"), ((6, 45), 300, "euclidean"), ((5, 9, 25), 80, "braycurtis")],
)
def test_permdisp_holds_its_level_in_groups_of_unequal_size(sizes, width, metric):
    groups = np.repeat(range(len(sizes)), sizes)
    rate = false_alarms(groups, lambda rng: rng.lognormal(0, 0.5, (len(groups), width)), metric=metric)
    assert 0.015 <= rate < 0.1


def test_permdisp_holds_its_level_where_the_samples_of_a_stratum_are_alike():
    groups, blocks = np.tile([0, 1, 1, 1], 8), np.arange(32) // 4

    def rows(rng):
        return rng.normal(size=(32, 100)) + 2 * rng.normal(size=(8, 100))[blocks]

    assert 0.02 <= false_alarms(groups, rows, 150, blocks=blocks, strata="block") < 0.1


def test_permdisp_finds_a_small_group_that_is_more_spread():
    groups = np.repeat([0, 1], [6, 30])
    assert false_alarms(groups, lambda rng: rng.normal(size=(36, 40)) * (1.3 - 0.3 * groups[:, None]), 20) > 0.9


@pytest.mark.parametrize("test", [lowdim.permanova, lowdim.permdisp])
@pytest.mark.parametrize(
    ("kinds", "blocks", "permutations", "is_hopeless"),
    [
        ("aaabbb", None, 999, True),
        ("aaaabbbb", None, 19, True),
        ("ab" * 5, "ppqqrrsstt", 999, True),
        ("aaaabbbb", None, 999, False),
        ("ab" * 6, "ppqqrrssttuu", 999, False),
        ("abc" * 3, "pppqqqrrr", 999, False),
    ],
)
def test_a_test_that_could_never_be_significant_says_so(test, kinds, blocks, permutations, is_hopeless):
    study = pd.DataFrame({"kind": list(kinds), "block": list(blocks) if blocks else "all"})
    rows = np.random.default_rng(0).normal(size=(len(kinds), 4))
    result = test(rows, study, metric="euclidean", group="kind", strata="block", permutations=permutations)
    assert ("few_orders" in codes(result)) == is_hopeless


def test_permdisp_says_what_small_groups_do():
    study = STUDY.assign(kind=["lone", "pair", "pair", *"ab" * 19])
    result = run(study, lowdim.permdisp, group="kind", center="centroid")
    without = run(study, lowdim.permdisp, group="kind", center="centroid", exclude=["kind:lone", "kind:pair"])
    assert codes(result)[0] == "small_groups" and (result.n_samples, result.n_groups) == (38, 2)
    close([result.f, result.p_value], [without.f, without.p_value])
    assert run(study, lowdim.permdisp, group="kind", bias_adjust=False).n_groups == 4
    assert {"center": "median"} in run(test=lowdim.permdisp, group="plot", center="centroid").warnings[2].fixes
    refusal("degenerate_data", test=lowdim.permdisp, group="soil", strata="plot")
    refusal("degenerate_data", STUDY.assign(kind=np.arange(41) // 2), test=lowdim.permdisp, group="factor(kind)")


@pytest.mark.parametrize("strata", [None, np.array([0, 1, 0, 1, 1, 0])])
def test_enumeration_equals_brute_force(strata):
    squared = squareform(pdist(COUNTS[:6], "braycurtis")) ** 2
    kind, dose, centred = np.array([0, 0, 1, 1, 0, 1]), np.array([1.0, 1, 2, 5, 3, 2]), gower(squared)

    def ratios(order):
        columns = np.column_stack([np.ones(6), kind, dose])[order]
        first, both = (np.trace(part @ np.linalg.pinv(part) @ centred) for part in (columns[:, :2], columns))
        return np.array([first, both - first]) / (np.trace(centred) - both)

    allowed = [order for order in map(list, permutations(range(6))) if strata is None or all(strata[order] == strata)]
    every = np.array([ratios(order) for order in allowed])
    comparisons = Comparisons(Design([kind, dose], [frozenset([0]), frozenset([1])]))
    found = permanova(squared, comparisons, comparisons.orders(strata, 999, 0))
    close([effect.p_value for effect in found.terms.values()], (every >= every[0] - 1e-9).mean(axis=0))


def test_enumeration_gives_each_order_once():
    labels, strata = np.array([2, 0, 1, 0, 1, 0, 0, 1, 3, 3, 2]), np.array([0, 0, 0, 0, 0, 1, 1, 1, 2, 1, 1])
    every = np.vstack([batch for _, batch in Orders(labels, strata, 9999, 0).batches()])
    assert len(np.unique(every, axis=0)) == len(every) == 30 * 60
    assert (np.sort(every + 4 * strata) == np.sort(labels + 4 * strata)).all()


def test_p_values_are_uniform_under_the_null():
    rng, found = np.random.default_rng(0), []
    kind, block = np.arange(36) % 5 % 3, np.arange(36) // 6
    dose = kind + block + rng.normal(size=36)
    comparisons = Comparisons(Design([dose, kind], [frozenset([0]), frozenset([1])]), "margin")
    for seed in range(120):
        noise = rng.normal(size=(36, 3))
        plain, with_dose, with_blocks = (
            squareform(pdist(noise + shift)) ** 2 for shift in (0, dose[:, None], rng.normal(size=(6, 3))[block])
        )
        after_dose, after_effect = (
            permanova(squared, comparisons, comparisons.orders(None, 99, seed)).terms[frozenset([1])]
            for squared in (plain, with_dose)
        )
        in_blocks = permanova(with_blocks, comparisons, comparisons.orders(block, 99, seed)).terms[frozenset([0])]
        spread = np.sqrt(squares_to_centers(plain, kind, "centroid"))
        of_spread = p_value(permuted_f_ratios(spread, Orders(kind, None, 99, seed)))
        found.append([after_dose.p_value, in_blocks.p_value, of_spread, after_effect.p_value])
    assert (stats.kstest(np.array(found)[:, :3], "uniform").pvalue > 0.01).all()
    assert np.mean(np.array(found)[:, 3] <= 0.05) <= 0.05  # Beside a strong covariate, adonis2's test is conservative.


def test_a_seed_gives_the_p_value_of_the_first_release():
    assert run(group="block", permutations=1500, seed=3).p_value == 449 / 1501


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("~ a*b + A", ["a", "b", "a:b"]),
        ("b:a, a:b, a:a", ["a", "b:a"]),
        ("time: h, min:depth (m), factor(depth (m))", ["factor(depth (m))", "time: h, min:depth (m)"]),
        ("as.factor(`N+P`)/a", ["factor(N+P)", "factor(N+P):a"]),
        ("N+P+a", ["N+P", "a"]),
    ],
)
def test_terms_are_read_as_r_reads_them(text, terms):
    found = parse_terms([text], ["a", "b", "time: h, min", "depth (m)", "N+P", "N"])
    assert [":".join(map(str, term)) for term in found] == terms


@pytest.mark.parametrize("terms", ["", "soil+", "log(ph)", "(soil", "soil)", "(" * 2000, "soil-1", "factor(soil,ph)"])
def test_unreadable_terms_are_refused(terms):
    refusal("invalid_option", terms=terms)


def test_an_offset_changes_nothing():
    whole = STUDY.assign(ph=(STUDY.ph * 100).round(), depth=(STUDY.depth * 100).round())
    shifted = whole.assign(ph=whole.ph + 1e13, depth=whole.depth - 1e12)
    ours, plain = (run(study, terms="ph*depth*grazed").terms for study in (shifted, whole))
    close([term.pseudo_f for term in ours], [term.pseudo_f for term in plain], 1e-7)


def test_a_term_that_cannot_be_tested_has_no_p_value():
    aliased = run(STUDY.assign(acidity=14 - STUDY.ph), terms="plot,soil,ph,acidity")
    assert [(term.df, term.p_value is None) for term in aliased.terms] == [(5, False), (0, True), (1, False), (0, True)]
    fixed = run(terms="soil,ph", strata="plot")
    assert [term.p_value is None for term in fixed.terms] == [True, False]
    assert codes(aliased) + codes(fixed) == ["aliased_terms", "not_tested"]
    assert codes(run(terms="soil*ph", by="margin")) == ["not_tested"]


def test_a_doubtful_reading_of_a_column_is_told():
    study = STUDY.assign(row=np.arange(41), lead=["<1", *map(str, np.arange(40) // 2)])
    assert codes(run(study, terms="block,ph,row")) == ["codes_as_numbers"] * 2
    assert codes(run(study, terms="lead")) == ["numbers_as_categories"]
    assert not codes(run(study, terms="factor(block),factor(lead)"))


@pytest.mark.parametrize(
    "options",
    [
        {"terms": "soil,same"},
        {"terms": "factor(row)"},
        {"terms": "factor(pair)*ph"},
        {"group": "soil", "strata": "plot"},
    ],
)
def test_a_design_with_nothing_to_test_is_refused(options):
    refusal(
        "degenerate_data",
        STUDY.assign(same=[0.3] * 40 + [0.1 + 0.2], row=np.arange(41) / 2, pair=np.arange(41) // 2),
        **options,
    )


def test_fixes_lead_to_the_test_that_was_meant():
    gapped = STUDY.assign(ph=STUDY.ph.mask(STUDY.index == "s3"), soil=STUDY.soil.mask(STUDY.index == "s7"))
    options = {"terms": "ph", "strata": "soil", "exclude": "s1"}
    assert refusal("missing_values", gapped, **options).fixes == [{"exclude": ["s1", "s3", "s7"]}]
    for group in ("soil,grazed", "soil*grazed", "ph"):
        assert run(group=group, **refusal("invalid_option", group=group).fixes[0]) == run(terms=group)
    refusal("invalid_option", group="soil", terms="ph")
    assert not refusal("invalid_option", group="soil", strata="field").fixes
    assert refusal("invalid_option", terms="soil,species2").fixes == [{"metadata_columns": ["species2"]}]


def test_a_pair_is_tested_as_if_it_were_alone():
    pairs = run(group="soil", strata="block", pairwise=True).pairs
    alone = run(group="soil", strata="block", exclude="soil:loam")
    assert (pairs[1].groups, pairs[1].p_value) == (["clay", "sand"], alone.p_value)
    close(pairs[1].pseudo_f, alone.pseudo_f)
    close([pair.p_adjusted for pair in pairs], stats.false_discovery_control([pair.p_value for pair in pairs]))
    nested = run(group="plot", strata="soil", pairwise=True)
    assert sum(pair.p_adjusted is not None for pair in nested.pairs) == 3 and "not_tested" in codes(nested)
    assert codes(run(STUDY.assign(kind=[*"aaabbb", *"c" * 35]), group="kind", pairwise=True)) == ["few_orders"]
    close(benjamini_hochberg(np.array(R["p_adjust"]["p"], float)), R["p_adjust"]["adjusted"])


def test_a_test_can_be_a_job(api):
    files, options = {"data": COUNTS.to_csv(), "metadata": STUDY.to_csv()}, {"metric": "braycurtis", "group": "soil"}
    for path in ("/v1/permanova", "/v1/permdisp"):
        job = api.job_when(api.start_job(path, None, files=files, **options))
        assert job["result"] == ok(api.post(path, files=files, **options))
    assert "result" not in ok(api.get("/v1/jobs"))["jobs"][0]
    failed = api.job_when(api.start_job("/v1/permanova", None, files=files, metric="braycurtis", group="ph"))
    assert failed["error"]["fixes"][0] == {"terms": ["ph"]}
    long = api.start_job("/v1/permanova", None, files=files, metric="braycurtis", terms="plot*ph", permutations=10**6)
    api.job_when(long, lambda job: job["progress"] > 0)
    assert ok(api.send("DELETE", f"/v1/jobs/{long['id']}"))["status"] == "cancelled"
