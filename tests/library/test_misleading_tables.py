"""Tables that could be fitted as they are, and would then give an answer to another question."""

import numpy as np
import pandas as pd
import pytest

import lowdim
from tests.harness.answers import counts

GENES = pd.DataFrame(counts(4, 300, level=90), list("abcd")).add_prefix("g")


def warnings(model):
    return {warning.code: warning.detail for warning in model.summary.warnings}


@pytest.mark.parametrize("preprocess", ["none", "relative"])
def test_presence_at_uneven_depths(preprocess):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(200, 0.2))
    uneven, even = (rng.multinomial(depths, shares) for depths in ([300, 3000] * 4, [3000] * 8))
    assert "rarefy" in warnings(lowdim.pcoa(uneven, metric="jaccard", preprocess=preprocess))["uneven_totals"]
    for table in (even, 1 * (uneven > 0)):
        assert "uneven_totals" not in warnings(lowdim.pcoa(table, metric="jaccard", preprocess=preprocess))


@pytest.mark.parametrize(("code", "kind"), [(-99, float), (-999.9, np.float32)])
def test_a_code_for_no_answer(code, kind):
    answers = np.random.default_rng(0).integers(1, 6, (40, 3)).astype(kind)
    answers[[3, 30], 1] = code
    assert f"na_values={code}." in warnings(lowdim.pca(answers))["missing_code"]
    assert "missing_code" not in warnings(lowdim.pca(answers, na_values=[str(code)], missing="drop"))
    answers[4, 1] = 0.6 * code
    assert "missing_code" not in warnings(lowdim.pca(answers))


def test_vst_refuses_counts_per_million_and_takes_estimated_counts():
    with pytest.raises(lowdim.Error, match="needs raw counts"):
        lowdim.pca(1e6 * GENES.div(GENES.sum(axis=1), axis=0), preprocess="vst")
    assert lowdim.pca(GENES.mul([1.1, 1.7, 0.8, 1.3], axis=0), preprocess="vst").summary.n_samples == 4


def test_the_strands_of_one_star_file_are_no_samples():
    genes = b"N_noFeature\t7\t90\t8\nN_ambiguous\t3\t1\t2\nENSG03\t679\t12\t667\nENSG19\t467\t3\t464\n"
    with pytest.raises(lowdim.Error, match="by strand"):
        lowdim.pca(b"N_unmapped\t9\t9\t9\nN_multimapping\t5\t5\t5\n" + genes)
    assert lowdim.pca(b"N_unmapped\t9\t8\t7\nN_multimapping\t5\t6\t4\n" + genes).summary.n_samples == 3


@pytest.mark.parametrize("path", ["aligned/{}.sorted.bam", "{}Aligned.sortedByCoord.out.bam", "/data/{}.bam"])
@pytest.mark.parametrize("sheet_has_paths", [False, True])
def test_bam_files_find_their_samples_in_a_sheet(path, sheet_has_paths):
    names = ["wt.1", "wt.2", "knockout", "knock"]
    paths = list(map(path.format, names))
    sheet = pd.DataFrame({"sample": paths if sheet_has_paths else names, "cage": list("pqqr")})[::-1]
    table = lowdim.read_table(
        GENES.set_axis(paths).T.to_csv(index_label="Geneid").encode(), sheet.to_csv(index=False).encode()
    )
    assert (list(table.index), table.metadata["cage"]) == (paths, list("pqqr"))
