import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from skbio import TreeNode
from skbio.diversity import beta_diversity

import lowdim
from lowdim.analysis import pairwise
from lowdim.io.dataset import Dataset
from lowdim.methods.distances import Measuring, measurable
from lowdim.numerics.rows import canonical
from lowdim.persistence import model_file
from lowdim.table import Table
from tests.harness.answers import close, counts, near, random_newick

BOTH = pytest.mark.parametrize("metric", ["unweighted_unifrac", "weighted_unifrac"])
TREE = random_newick([f"OTU_{at}" for at in range(150)])


def otus(n_samples, n_features, seed=0):
    table = pd.DataFrame(counts(n_samples, n_features, seed, level=0.3).astype(int))
    return table.add_prefix("OTU_").add_prefix("s", axis=0)


def theirs(table, metric, tree=TREE):
    tree = TreeNode.read(io.StringIO(tree), convert_underscores=False)
    return beta_diversity(metric, table.to_numpy(), taxa=list(table), tree=tree, validate=False).data


def ours(table, metric, tree=TREE, **options):
    return pairwise.distances(Dataset.of(table, tree=tree), pairwise.DistancesOptions(metric=metric, **options)).values


def refusal(function, *given, **options):
    with pytest.raises(lowdim.Error) as raised:
        function(*given, **options)
    return raised.value


@BOTH
@pytest.mark.parametrize("shape", [(12, 3), (12, 40), (130, 150)])
def test_equals_scikit_bio(metric, shape):
    table, tree = otus(*shape), TREE.replace(";", ":0.7;")
    table.iloc[:2], table.iloc[2] = 0, table.iloc[3]
    close(ours(table, metric, tree), theirs(table, metric, tree), 1e-11)
    close(measurable(Dataset.of(table, tree=tree), Measuring(metric=metric)).squared(), ours(table, metric, tree) ** 2)


def test_a_caterpillar():
    n_tips = 3000
    tree = "(" * (n_tips - 1) + "t0:1" + "".join(f",t{at}:1):1" for at in range(1, n_tips)) + ";"
    rows = np.zeros((2, n_tips))
    rows[0, 0] = rows[1, -1] = 5
    assert (
        ours(
            pd.DataFrame(rows).add_prefix("t").to_csv(index=False).encode(), "weighted_unifrac", tree, samples_in="rows"
        )[0, 1]
        == n_tips
    )


def test_only_the_unweighted_needs_a_root():
    table, tree = otus(9, 4), "((OTU_0:1,OTU_1:2):1,OTU_2:3,OTU_3:1);"
    assert "unrooted" in refusal(ours, table, "unweighted_unifrac", tree).detail
    close(ours(table, "unweighted_unifrac", f"[&R]{tree}"), theirs(table, "unweighted_unifrac", tree))
    rerooted = "((OTU_0:1,OTU_1:2):.5,(OTU_2:3,OTU_3:1):.5);"
    close(ours(table + 1, "weighted_unifrac", tree), theirs(table + 1, "weighted_unifrac", rerooted))


def test_an_underscore_is_a_space_unless_that_is_ambiguous():
    table, metric = otus(9, 30), "weighted_unifrac"
    spaced = table.rename(columns=lambda name: name.replace("_", " "))
    close(ours(spaced, metric), ours(table, metric))
    assert refusal(ours, table.assign(**{"OTU 1": 3}), metric).fixes == [{"exclude_features": ["OTU 1"]}]


@BOTH
def test_new_samples_with_features_that_the_fit_lacked(metric, tmp_path):
    table, new = otus(20, 60), otus(3, 90, seed=1).drop(columns="OTU_0")
    matrix = theirs(pd.concat([table, new]).fillna(0).astype(int), metric)
    lowdim.pcoa(table, tree=TREE, metric=metric).save(tmp_path / "model.npz")
    model = lowdim.load(tmp_path / "model.npz")
    near(model.transform(table), model.coordinates)
    near(model.transform(new, absent_features="zero"), lowdim.pcoa(matrix[:20, :20]).transform(matrix[20:, :20]))
    near(model.loadings.values[:9], np.corrcoef(table.T[:9], model.coordinates.values.T)[:9, 9:])
    stray, options = new.assign(mine=1, alien=[1, 0, 2]), {"absent_features": "zero", "exclude_features": ["mine"]}
    (fix,) = refusal(model.transform, stray, **options).fixes
    near(model.transform(stray, **options | fix), model.transform(new, absent_features="zero"))


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("options", [{"exclude_features": ["OTU_1*"]}, {"features": ["OTU_2*", "alien"]}])
def test_the_fix_for_features_that_the_tree_lacks(options, turned):
    table = otus(12, 40).assign(alien=[0, 3] * 6, unseen=0)
    options = options | {"metric": "weighted_unifrac", "tree": TREE, "samples_in": "columns" if turned else "rows"}
    sent = (table.T if turned else table).to_csv().encode()
    (fix,) = refusal(lowdim.pcoa, sent, **options).fixes
    model = lowdim.pcoa(sent, **options | fix)
    kept = table.filter(regex="OTU_2" if "features" in options else "OTU_[^1]")
    close(model.eigenvalues, lowdim.pcoa(theirs(kept, "weighted_unifrac")).eigenvalues)
    near(model.transform(sent), model.coordinates)


def test_a_feature_of_zeros_needs_no_tip_until_a_sample_has_it():
    table = otus(12, 40).assign(unseen=0)
    model = lowdim.pcoa(table, tree=TREE, metric="weighted_unifrac")
    (fix,) = refusal(model.transform, table.assign(unseen=4)).fixes
    near(model.transform(table.assign(unseen=4), **fix), model.coordinates)
    without = table.drop(columns="unseen").assign(alien=2)
    (fix,) = refusal(model.transform, without, absent_features="zero").fixes
    near(model.transform(without, **fix), model.coordinates)


@pytest.mark.parametrize(
    "change, says",
    [
        ({"tree": None}, "needs a tree"),
        ({"metric": "braycurtis"}, "no effect"),
        ({"metric": "precomputed"}, "no effect"),
        ({"scale": True}, "scale"),
        ({"table": counts(9, 20)}, "by name"),
        ({"table": otus(9, 20) - 1}, "negative"),
        ({"tree": "(a:1,b:1);"}, "none of the features"),
        ({"tree": TREE.replace("OTU_99:", "OTU_1:")}, "2 tips"),
    ],
)
def test_refusals(change, says):
    request = {"table": otus(9, 20), "tree": TREE, "metric": "weighted_unifrac"} | change
    assert says in refusal(lowdim.pcoa, **request).detail


@pytest.mark.parametrize("metric", ["braycurtis", "correlation"])
def test_sparse_training_rows_stay_sparse(metric):
    table = otus(20, 30) + np.eye(20, 30)
    dense = lowdim.pcoa(table, metric=metric, scale=True)
    model = replace(dense, ordination=replace(dense.ordination, training=canonical(dense.ordination.training)))
    model = model_file.read(model_file.write(model))
    assert sparse.issparse(model.ordination.training)
    near(model.transform(table), dense.coordinates)
    rows = Table(sparse.csr_array(table.to_numpy()), list(table.index), list(table))
    for each in (dense, model):
        near(each.ordination.transform(rows), dense.coordinates)


@pytest.mark.parametrize(
    "name, at, value",
    [
        ("training.indices", 3, 40),
        ("training.indices", 0, -1),
        ("training.indices", 0, 39),
        ("training.indptr", 1, 10**6),
        ("training.indptr", -1, 10**6),
        ("training.data", 0, -1),
        ("tree.parents", 5, 5),
        ("tree.parents", -1, 1),
        ("tree.lengths", 1, -1),
        ("tips", 0, 10**6),
        ("tips", 0, 1),
    ],
)
def test_a_file_with_a_wrong_index_is_refused(name, at, value, tmp_path):
    lowdim.pcoa(otus(12, 40), tree=TREE, metric="weighted_unifrac").save(path := tmp_path / "model.npz")
    arrays = dict(np.load(path))
    del arrays["sha256"]
    arrays[f"fit.{name}"][at] = value
    np.savez(path, **arrays, sha256=np.frombuffer(model_file.checksum(arrays), np.uint8))
    assert f"{name.split('.')[0]} does not fit" in refusal(lowdim.load, path).detail


def test_through_the_server(api):
    table = otus(12, 40)
    model = api.fit("pcoa", files={"data": table.to_csv(), "tree": TREE}, metric="unweighted_unifrac")
    close(model["eigenvalues"], lowdim.pcoa(theirs(table, "unweighted_unifrac")).eigenvalues)
    near(api.table(model, "transform", table.to_csv()), api.table(model, "coordinates"))
