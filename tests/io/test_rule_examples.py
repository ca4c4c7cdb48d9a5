"""Each layout rule's own example is read as the rule states, and it is that rule which decides."""

from dataclasses import replace

import pyarrow as pa
import pytest

from lowdim.errors import Error
from lowdim.io.layout.header import HEADER
from lowdim.io.layout.labels import LABELS
from lowdim.io.layout.orientation import ORIENTATION
from lowdim.io.layout.role_rules import ROLES
from lowdim.io.layout.rules import PASS
from lowdim.io.options import Keeping
from lowdim.io.readers import payload_of
from lowdim.io.reading import read_whole

LISTS = {"header": HEADER, "orientation": ORIENTATION, "labels": LABELS, "roles": ROLES}
EVERY_RULE = [
    pytest.param(rules, rule, id=name + rule.apply.__name__) for name, rules in LISTS.items() for rule in rules.rules
]


def payload_for(table):
    if isinstance(table, str):
        return payload_of(table.encode() + b"\n")
    return payload_of(pa.table(table) if isinstance(table, dict) else table)


def outcome_of(rule):
    options, purpose = Keeping(**rule.example.get("options", {})), rule.example.get("purpose", "features")
    try:
        reader = payload_for(rule.table).open(options, purpose)
        reader = replace(reader, known_samples=lambda: rule.example.get("metadata_labels", []))
        table = read_whole(reader, options, purpose, rule.example.get("model"))
    except Error as problem:
        return {"refusal": problem.detail}
    return {"index": list(table.index), "features": list(table.columns), "metadata": list(table.metadata)}


@pytest.mark.parametrize(("rules", "rule"), EVERY_RULE)
def test_a_rule_decides_its_own_example(rules, rule, monkeypatch):
    answers = []

    def watched(case):
        answers.append("refused")
        answers[-1] = rule.apply(case)
        return answers[-1]

    monkeypatch.setattr(rules, "rules", [replace(it, apply=watched) if it is rule else it for it in rules.rules])
    outcome = outcome_of(rule)

    assert rule.apply.__doc__
    assert answers, "An earlier rule decided."
    assert answers[-1] is not PASS
    stated = {
        key: value
        for key, value in rule.example.items()
        if key not in ("options", "purpose", "model", "metadata_labels")
    }
    assert stated
    if "refusal" in stated:
        assert stated["refusal"] in outcome["refusal"]
    else:
        assert stated.items() <= outcome.items()
