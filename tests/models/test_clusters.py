import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

ROWS = make_blobs(300, 4, centers=5, cluster_std=0.9, random_state=0)[0]
TABLE = pd.DataFrame(ROWS).add_prefix("f").add_prefix("s", axis=0)


@pytest.fixture(scope="module")
def model(api):
    return api.fit("pca", TABLE.to_csv(), n_components=3)


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"eps": 0.9}, [0, 1, 2]),
        ({"eps": 1.2, "min_samples": 15}, [0, 1, 2]),
        ({"eps": 0.5, "components": "PC1,PC3"}, [0, 2]),
    ],
)
def test_clusters_equal_scikit_learn(api, model, options, columns):
    scores = PCA(3).fit_transform(ROWS)[:, columns]
    theirs = DBSCAN(options["eps"], min_samples=options.get("min_samples", 5)).fit_predict(scores)
    assert {-1, 0, 1} <= set(theirs)
    ours = api.table(model, "clusters", **options)
    assert ours["cluster"].to_dict() == dict(zip(TABLE.index, theirs, strict=True))


@pytest.mark.parametrize(("options", "cluster"), [({"eps": 100}, 0), ({"eps": 100, "min_samples": 301}, -1)])
def test_one_cluster_or_only_noise(api, model, options, cluster):
    assert np.unique(api.table(model, "clusters", **options)).tolist() == [cluster]
