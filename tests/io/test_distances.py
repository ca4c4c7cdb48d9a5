"""Distances and similarities in the layouts of other tools, against the eigenvalues of Gower's matrix."""

import io
from contextlib import suppress
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import lowdim
from lowdim.analysis.group_tests import PermanovaOptions, permanova
from lowdim.analysis.preview import PreviewOptions, preview
from lowdim.errors import Error, InvalidDistances, InvalidOption
from lowdim.io.dataset import Dataset
from lowdim.io.distances.options import DistanceReading
from lowdim.options import parse_options
from tests.harness.answers import close, gower
from tests.io.support import saved

POINTS = np.random.default_rng(3).uniform(0, 0.1, (7, 4))
D, NEW = cdist(POINTS[:5], POINTS[:5]).round(5), cdist(POINTS[5:], POINTS[:5])
ANI = (100 - 100 * D).round(3)
SKEW = np.triu(np.full((5, 5), 0.02), 1) - np.tril(np.full((5, 5), 0.02), -1)
NAMES, NUMBERS, CODES = list("vwxyz"), ["12", "7", "30", "31", "4"], ["001", "002", "003", "004", "005"]
ONCE, ALL = list(combinations(range(5), 2)), list(product(range(5), repeat=2))


def square(values, rows=NAMES, columns=None):
    return pd.DataFrame(values, rows, columns or rows)


def triangle(values, head="5\n", diagonal=0, gap="\t"):
    return head + "".join(gap.join([NAMES[at], *map(str, values[at, : at + diagonal])]) + "\n" for at in range(5))


def pairs(values, which=ONCE, names=NAMES, head="", tail="", gap="\t"):
    return head + "".join(gap.join([names[i], names[j], str(values[i, j])]) + tail + "\n" for i, j in which)


def as_input(table):
    return table.encode() if isinstance(table, str) else table


def fit(table, **options):
    return lowdim.pcoa(as_input(table), **options)


def seen(table, **options):
    return preview(Dataset.of(as_input(table)), PreviewOptions(**options))


def refusal(table, **options):
    with pytest.raises(InvalidDistances) as caught:
        fit(table, **options)
    return caught.value


def check(model, distances):
    close(model.eigenvalues[:2], np.linalg.eigvalsh(gower(distances**2))[::-1][:2], 1e-7)


LISTED = pd.read_csv(io.StringIO(pairs(D, head="a\tb\tvalue\n")), sep="\t")
READ = {
    "mash triangle": (triangle(D, "\t5\n"), NAMES),
    "pairs": (pairs(D), NAMES),
    "pairs of the lower triangle": (pairs(D, [(j, i) for i, j in ONCE], gap=" "), NAMES),
    "pairs both ways, under a title": (pairs(D, ALL, head="May\n\nA;B;D\n", gap=";").replace(".", ","), NAMES),
    "pairs with a column named for it": (pairs(D, head="a\tb\tdistance\tsites\n", tail="\t80"), NAMES),
    "pairs of numbers": (pairs(D, names=NUMBERS), NUMBERS),
    "pairs of codes": (pairs(D, names=CODES), CODES),
    "pairs after row numbers": (LISTED.to_csv(), NAMES),
    "pairs as records": (LISTED.to_dict("records"), NAMES),
    "pairs in a frame": (LISTED, NAMES),
    "pairs in a workbook": (saved(lambda file: LISTED.to_excel(file, index=False)), NAMES),
    "numbers above": (square(D, NUMBERS).to_csv(index=False), NUMBERS),
    "a count above": (square(D, list("12345")).to_csv(index=False), list("12345")),
    "a delimiter after each line": (square(D).to_csv(index=False).replace("\n", ",\n"), NAMES),
    "numbers around a word": (square(D, NUMBERS).to_csv(index_label="plot"), NUMBERS),
    "numbers with no corner": (square(D, NUMBERS).to_csv(index_label=False, sep=" "), NUMBERS),
    "respelled numbers": (square(D, CODES, [1.0, 2.0, 3.0, 4.0, 5.0]).to_csv(index_label="id"), CODES),
    "R's own column names": (square(D, NAMES, ["V1", "V2", "V3", "V4", "V5"]).to_csv(), NAMES),
    "R's own row names": (square(D, list("12345"), NAMES).to_csv(), NAMES),
}


@pytest.mark.parametrize("name", READ)
def test_the_fit_and_the_preview_read_it_alike(name):
    table, labels = READ[name]
    model, (facts, head) = fit(table), seen(table)
    check(model, D)
    assert facts.is_distances
    assert list(model.coordinates.index) == list(head.index) == list(head.columns) == labels
    close(head.values, D)


ASKED = {
    "fastANI's triangle": (triangle(ANI), {"similarity": 100}, 100 * D),
    "fastANI's pairs": (
        pairs(ANI + SKEW - 1e-4 * np.diag([0, 1, 0, 0, 0]), ALL, tail="\t900\t1000"),
        {"distance_column": "2", "similarity": 100, "triangle": "mean"},
        100 * D,
    ),
    "mash dist": (pairs(D, ALL, tail="\t0\t400/1000"), {"distance_column": "2"}, D),
    "a column named similarity": (pairs(1 - D, head="a\tb\tSimilarity\n"), {"similarity": 1}, D),
    "a square of similarities": (square(1 - D).to_csv(), {"similarity": 1}, D),
    "a triangle with its diagonal": (triangle(1 - D, "", 1, " "), {"similarity": 1}, D),
    "the same with no labels": (
        "\n".join(",".join(map(str, 1 - D[at, : at + 1])) for at in range(5)),
        {"similarity": 1},
        D,
    ),
    "zeros below": (square(np.triu(D)).to_csv(), {"triangle": "upper"}, D),
    "zeros above similarities": (square(np.tril(ANI)).to_csv(), {"triangle": "lower", "similarity": 100}, 100 * D),
    "zeros in column-major order": (np.asfortranarray(np.tril(D)), {"triangle": "lower"}, D),
    "two directions": (D + SKEW / 100, {"triangle": "mean"}, D),
    "missing pairs": (pairs(D, ONCE[2:]), {"exclude": ["v"]}, D[1:, 1:]),
}


@pytest.mark.parametrize("name", ASKED)
def test_the_first_fixes_lead_to_the_answer(name):
    table, wanted, distances = ASKED[name]
    options = {}
    while options != wanted:
        fix = refusal(table, **options).fixes[0]
        assert fix.items() <= wanted.items() and not fix.keys() & options.keys()
        options |= fix
    check(fit(table, **options), distances)
    assert seen(table, **options)[0].is_distances


@pytest.mark.parametrize("name", ["fastANI's triangle", "fastANI's pairs", "a square of similarities", "zeros below"])
def test_the_preview_asks_what_the_fit_asks(name):
    with pytest.raises(InvalidDistances) as caught:
        seen(ASKED[name][0])
    assert caught.value.fixes == refusal(ASKED[name][0]).fixes


def test_large_distances_are_taken_at_their_word():
    far = ANI * (1 - np.eye(5))
    assert refusal(triangle(ANI)).fixes[1] == {"similarity": False}
    check(fit(triangle(ANI), similarity=False), far)
    check(fit(square(far).to_csv()), far)
    check(fit([ANI[at, :at].tolist() for at in range(1, 5)]), far)


@pytest.mark.parametrize(
    ("table", "options", "words", "at"),
    [
        (pairs(D) + "v\tw\t0.5\n", {}, "listed as both", ("v", "w")),
        (pairs(D) + "w\tv\t0.5\n", {}, "back", ("v", "w")),
        (pairs(D, ONCE[:-1]), {}, "missing", ("y", "z")),
        (pairs(D, ONCE[:-1]) + "y\tz\t0..1\n", {}, "'0..1'", ("y", "z")),
        (square(D, NAMES, list("abcde")).to_csv(), {}, "same names", ("v", None)),
        (square(ANI).to_csv(), {"similarity": 1}, "itself", ("v", "v")),
        (triangle(ANI), {"similarity": 1}, "above 1", ("v", "w")),
    ],
)
def test_faults_are_named(table, options, words, at):
    error = refusal(table, **options)
    assert words in error.detail and (error.row, error.column) == at


@pytest.mark.parametrize(
    "table",
    [
        "q1,q2,q3\n" + "".join(f"{at % 3 + 1},{at % 4 + 1},{at % 5 + 1}\n" for at in range(40)),
        "row,column,yield\n" + "".join(f"{i},{j},{i * i + j}.5\n" for i, j in ALL),
        "home,away,for,against\n" + "".join(f"{NAMES[i]},{NAMES[j]},{i},{j}\n" for i, j in ALL if i != j),
        "\t2\n1\t5\n3\t4\n",
        np.eye(4),
        np.triu(D),
        [3, 4, 5],
    ],
)
def test_the_preview_leaves_features_alone(table):
    options = {"header": False} if isinstance(table, str) and table[0] == "\t" else {}
    options |= {"features": "*"} if isinstance(table, str) and table.startswith("row,") else {}
    assert not seen(table, **options)[0].is_distances


def test_new_rows_of_a_model_of_similarities_are_similarities(tmp_path):
    fit(square(ANI), similarity=100).derive(n_components=2).save(tmp_path / "model.npz")
    model = lowdim.load(tmp_path / "model.npz")
    close(model.transform(100 - 100 * NEW).values, fit(100 * D, n_components=2).transform(100 * NEW).values, 1e-7)
    with pytest.raises(InvalidDistances, match="above 100"):
        model.transform(100 + NEW)


def test_permanova_takes_similarities():
    def pseudo_f(values, **options):
        dataset = Dataset.of(values, {"soil": list("aabbb")})
        return permanova(dataset, PermanovaOptions(group="soil", **options)).pseudo_f

    close(pseudo_f(1 - D, similarity=1), pseudo_f(D), 1e-7)


def test_the_values_of_similarity():
    assert parse_options(DistanceReading, [("similarity", "false")], {}).similarity is False
    assert parse_options(DistanceReading, [("similarity", "100")], {}).similarity == 100
    for options in ({"similarity": True}, {"similarity": -1}, {"similarity": 1, "metric": "euclidean"}):
        with pytest.raises(InvalidOption):
            fit(D, **options)


def test_damaged_files_give_a_result_or_a_refusal():
    random = np.random.default_rng(0)
    texts = [case[0] for case in (*READ.values(), *ASKED.values()) if isinstance(case[0], str)]
    choices = [{}, {}, {"similarity": 1}, {"triangle": "mean"}, {"distance_column": "2"}]
    for _ in range(200):
        text = texts[random.integers(len(texts))]
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(text) + 1)
            text = text[:at] + random.choice([*"\t\n,0 1v", "NA", ""]) + text[at + random.choice([0, 1, 8, 300]) :]
        for function in (fit, seen):
            with suppress(Error):
                function(text, **choices[random.integers(len(choices))])
