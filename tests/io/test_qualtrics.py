"""A survey as Qualtrics exports it gives the model of its answers."""

import json

import numpy as np
import pandas as pd
import pytest

import lowdim
from tests.io.support import read, saved

RNG = np.random.default_rng(0)
ANSWERS = pd.DataFrame(RNG.integers(1, 6, (60, 4)), columns=["Q1", "Q2_1", "Q2_2", "mood"])
OWN = {
    "StartDate": [f"2026-01-05 10:{minute:02}:00" for minute in range(60)],
    "Status": 0,
    "IPAddress": "192.0.2.7",
    "Progress": RNG.integers(80, 101, 60),
    "Duration (in seconds)": RNG.integers(60, 900, 60),
    "Finished": RNG.integers(0, 2, 60),
    "ResponseId": [f"R_{at}x" for at in range(60)],
    "RecipientEmail": "",
    "LocationLatitude": RNG.normal(50, 2, 60).round(4),
    "Q3_Page Submit": RNG.random(60).round(3),
}
SURVEY = pd.concat([pd.DataFrame(OWN), ANSWERS], axis=1)
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "titled": lambda frame: b"Wave 2\n\n" + frame.to_csv(index=False, sep=";", decimal=",").encode(),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode("utf-16"),
    "xlsx": lambda frame: saved(lambda file: frame.to_excel(file, index=False)),
}


def exported(n_described, question="How do you feel, on the whole?"):
    wording = ["Date de début", *list(OWN)[1:], *[question] * 4]
    ids = [json.dumps({"ImportId": name, "timeZone": "Etc/GMT+5"}, separators=",:") for name in SURVEY]
    return pd.DataFrame([*[wording, ids][:n_described], *SURVEY.to_numpy()], columns=SURVEY.columns)


@pytest.mark.parametrize("n_described", [0, 1, 2])
@pytest.mark.parametrize(
    "question", ["How do you feel, on the whole?", "Think of today.\n\nThen rate it; be frank.\n" * 30]
)
@pytest.mark.parametrize("kind", WRITERS)
def test_only_the_answers_are_analysed(kind, question, n_described):
    body = WRITERS[kind](exported(n_described, question))
    model = lowdim.pca(body)
    np.testing.assert_allclose(model.eigenvalues, np.linalg.eigvalsh(ANSWERS.cov())[::-1])
    assert list(model.coordinates.index) == OWN["ResponseId"]
    np.testing.assert_allclose(model.transform(body).values, model.coordinates.values, atol=1e-12)


def test_its_own_columns_may_be_asked_for():
    table = read(WRITERS["csv"](exported(2)), features=["Progress", "Q1"])
    assert table.values.tolist() == SURVEY[["Progress", "Q1"]].to_numpy().tolist()


@pytest.mark.parametrize("start", ["", "unknown"])
def test_a_response_without_a_date_is_kept(start):
    survey = exported(1)
    survey.loc[1, "StartDate"] = start
    assert list(read(WRITERS["csv"](survey)).index) == OWN["ResponseId"]


def test_several_rows_for_a_response():
    table = read(WRITERS["csv"](pd.concat([SURVEY, SURVEY])))
    assert (list(table.columns), len(table)) == (list(ANSWERS), 120)


def test_other_tables_keep_columns_of_those_names():
    assert list(read("StartDate,Progress,Status\n2026-01-05,1.5,2\n2026-01-06,3,4.5").columns) == ["Progress", "Status"]
