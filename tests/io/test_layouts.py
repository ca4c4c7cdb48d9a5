"""Tables as other tools lay them out are read right, or refused with fixes that work."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowdim
from tests.harness.answers import counts, iris, near, signal
from tests.harness.server import refused
from tests.io.support import saved

RNG = np.random.default_rng(0)
SAMPLES = ["wt1", "wt2", "ko1", "ko2"]
GENES = pd.DataFrame(counts(10, 4, level=60), [f"g{at}" for at in range(10)], SAMPLES)
PLANTS = pd.DataFrame(signal(12, 3).round(3), columns=["stem", "leaf", "root"])
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv": lambda frame: frame.rename(columns=str).to_csv(index=False, sep="\t", lineterminator="\r\n").encode(),
    "semicolons": lambda frame: b"A title\n\n" + frame.to_csv(index=False, sep=";", decimal=",").encode(),
    "xlsx": lambda frame: saved(lambda file: frame.to_excel(file, index=False)),
}


def genes(corner, labels=GENES.index, **annotations):
    return pd.DataFrame({corner: labels, **annotations, **GENES.to_dict("list")})


def before(**columns):
    return pd.concat([pd.DataFrame(columns), PLANTS], axis=1)


def refusal(body, metadata=None, **options):
    with pytest.raises(lowdim.Error) as caught:
        lowdim.pca(body, metadata, **options)
    return caught.value


def with_first_fixes(body):
    options = {}
    for _ in range(4):
        try:
            return lowdim.read_table(body, **options), options
        except lowdim.Error as error:
            assert error.fixes, error
            options |= error.fixes[0]
    raise AssertionError(options)


SETTLED = {
    "gene_id": (genes("gene_id", gene_name=list("abcdefghij")), GENES.T),
    "featureCounts": (genes("Geneid", Chr=1, Start=range(10), End=range(9, 19), Strand="+", Length=9), GENES.T),
    "entrez": (genes("ENTREZID", [7157, 672, 1956, 3845, 5728, 4609, 207, 2064, 1029, 5290]), GENES.T),
    "beside entrez": (genes("gene", entrezgene=np.arange(10) ** 3), GENES.T),
    "wavelengths": (genes("Wavelength (nm)", np.geomspace(400, 700, 10).round(1)), GENES.T),
    "HTSeq": (pd.concat([genes("x"), genes("x")[:2].assign(x=["__no_feature", "__ambiguous"])]), GENES.T),
    "ID#": (before(**{"ID#": np.arange(12) ** 2}), PLANTS),
    "Sample Number": (before(bed="a", **{"Sample Number": np.arange(12) % 6}), PLANTS),
    "patient": (PLANTS.assign(patient=np.arange(12) // 2 * 7), PLANTS),
    "classes": (before(Type=np.arange(12) % 3).assign(target=np.arange(12) % 2), PLANTS),
    "year": (PLANTS.assign(Year=[2019, 2021] * 6), PLANTS),
    "PLINK": (before(FID="f", IID=list("abcdefghijkl"), PAT=0, MAT=0, SEX=[1, 2] * 6, PHENOTYPE=-9), PLANTS),
    "species": (PLANTS.assign(species=np.arange(12) % 3, Rep=np.arange(12) % 2 + 1), PLANTS),
    "genes beside samples": (genes("", [f"ENSG{at:011}" for at in range(10)]), GENES.T),
    "seconds": (before(**{"Time (s)": np.arange(12) / 4}), PLANTS),
    "total of the genes": (pd.concat([genes("gene"), pd.DataFrame([{"gene": "Total", **GENES.sum()}])]), GENES.T),
    "blank annotation": (genes("gene", note=np.nan), GENES.T),
    "BioMart": (genes("ensembl_gene_id", start_position=range(10), end_position=range(9, 19)), GENES.T),
    "empty column": (PLANTS.assign(notes=np.nan), PLANTS),
}
RANKS = ["k__A|p__B|s__" + name for name in GENES.index]
ASKED = {
    "ASVs": (genes("", [f"ASV{at}" for at in range(10)]).set_axis(["", *"abcd"], axis=1), GENES.T),
    "Ensembl": (genes("id", [f"ENSG{at:011}" for at in range(10)]).set_axis(["id", *"abcd"], axis=1), GENES.T),
    "Bracken": (
        genes("name", taxonomy_id=np.arange(10) ** 2)
        .join(GENES.reset_index(drop=True).add_suffix("_frac") / 9)
        .rename(columns={name: f"{name}_num" for name in SAMPLES}),
        GENES.T,
    ),
    "MaxQuant": (
        genes("Protein IDs", Score=1.5, **{f"Intensity {name}": 7 for name in SAMPLES}).rename(
            columns={name: f"LFQ intensity {name}" for name in SAMPLES}
        ),
        GENES.T,
    ),
    "MetaPhlAn": (
        pd.concat([pd.DataFrame({"clade_name": ["k__A", "k__A|p__B"], **GENES.sum()}), genes("clade_name", RANKS)]),
        GENES.T,
    ),
    "row of classes": (
        pd.concat([pd.DataFrame([["Label", 0, 0, 1, 1]], columns=["Sample", *SAMPLES]), genes("Sample")]),
        GENES.T,
    ),
    "row of groups": (pd.concat([pd.DataFrame([["diet", *"aabb"]], columns=["x", *SAMPLES]), genes("x")]), GENES.T),
    "symbols": (genes("", ["Actb", "Gapdh", *GENES.index[2:]]).set_axis(["", *"abcd"], axis=1), GENES.T),
    "peaks": (
        genes("mz", RNG.uniform(90, 900, 10), rt=RNG.uniform(1, 9, 10)).set_axis(["mz", "rt", *"abcd"], axis=1),
        GENES.T,
    ),
    "columns like samples": (genes("x"), GENES.T),
    "annotation among samples": (genes("gene").assign(Length=9).iloc[:, [0, 1, 2, 5, 3, 4]], GENES.T),
    "genes last": (genes("gene").iloc[:, ::-1].set_axis([*"abcd", "gene"], axis=1), GENES.T[::-1]),
    "sorted codes": (before(wine=np.arange(12) // 4 + 1), PLANTS),
    "repeated gene": (genes("gene", ["g0", *GENES.index[:-1]]), GENES.T),
    "counter with gaps": (before(n=[1, 2, 3, 5, 6, 8, 9, 10, 13, 14, 17, 18]), PLANTS),
    "unnamed years": (PLANTS.assign(when=[2019, 2021] * 6), PLANTS),
    "evenly spaced": (before(t=np.arange(12) / 4), PLANTS),
    "two columns with typos": (before(a=["0x", *range(11)], b=[*range(11), "1..2"]), PLANTS),
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", SETTLED)
def test_what_the_names_settle_is_read(name, writer):
    frame, expected = SETTLED[name]
    near(lowdim.read_table(WRITERS[writer](frame)), expected)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", ASKED)
def test_what_a_person_would_ask_is_asked_and_the_first_fix_is_right(name, writer):
    frame, expected = ASKED[name]
    table, options = with_first_fixes(WRITERS[writer](frame))
    assert options
    near(table, expected)


@pytest.mark.parametrize("name", SETTLED | ASKED)
def test_a_model_reads_its_own_file_again(name):
    body = WRITERS["csv"]((SETTLED | ASKED)[name][0])
    options = with_first_fixes(body)[1]
    model = lowdim.pca(body, **options)
    again = options if name in ("peaks", "annotation among samples") else {}  # No name or wildcard carries those over.
    near(model.transform(body, **again), model.coordinates)


ORDINARY = {
    "Likert": pd.DataFrame(RNG.integers(1, 6, (40, 12))).add_prefix("q"),
    "sorted by a whole measure": before(population=np.sort(RNG.choice(9_000_000, 12))),
    "wide counts": pd.DataFrame(RNG.poisson(2, (8, 3000))).add_prefix("sp"),
    "nutrients": before(protein=RNG.choice(90, 12, replace=False), ppm=RNG.normal(size=12)),
    "calories": pd.DataFrame(RNG.integers(1900, 2100, (12, 3)), columns=list("abc")),
    "a few rows": pd.DataFrame({"x": [1, 2, 3, 4], "y": [2, 4, 5, 4], "z": [1, 0, 0, 7]}),
    "a taxon for each sample": iris().rename(columns={"species": "taxon"}).iloc[:, ::-1],
    "knockouts": before(sample=list("abcdefghijkl"), gene=list("mnopqrstuvwx")),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_tables_raise_no_alarm(name):
    near(lowdim.read_table(WRITERS["csv"](ORDINARY[name])), ORDINARY[name].select_dtypes("number"))


def test_a_noun_above_the_labels_makes_numbers_a_header():
    assert list(lowdim.read_table(b"Species,1,2,3\noak,4,0,9\nash,0,17,2\n").columns) == ["1", "2", "3"]


def test_a_footnote_is_never_filled():
    assert refusal(b"site,a,b\nx,1,2\ny,3,5\nz,4,4\nSource: a survey,,\n").fixes == [{"missing": "drop"}]


def test_a_bare_column_of_identifiers_is_asked_about():
    body = before(n=RNG.choice(900_000, 12) + 100_000).to_csv(index=False, header=False).encode()
    near(with_first_fixes(body)[0], PLANTS)


def test_metadata_settles_which_way_round():
    for labels, expected in ((SAMPLES, GENES.T), (GENES.index, GENES)):
        metadata = pd.DataFrame({"id": labels, "kind": "a"}).to_csv(index=False).encode()
        for corner in ("x", "gene"):
            near(lowdim.read_table(WRITERS["csv"](genes(corner)), metadata), expected)


def test_wildcards_choose_samples_and_features():
    body = GENES.T.assign(kind=list("aabc"), **{"g*": 1}).to_csv().encode()
    table = lowdim.read_table(body, samples=["wt*", "kind:b"], exclude="*2", features="*", exclude_features="g*,g1*")
    assert (list(table.index), list(table.columns)) == (["wt1", "ko1"], [name for name in GENES.index if name != "g1"])
    assert "samples: no sample matches 'x*'" in refusal(body, samples="x*").detail


def test_repeats_are_summed_at_the_fit_and_after_it(tmp_path):
    body = WRITERS["csv"](genes("gene", ["g0", *GENES.index[:-1]]))
    lowdim.pca(body, repeated_features="sum").save(tmp_path / "model")
    summed = GENES.groupby(["g0", *GENES.index[:-1]]).sum().T
    near(lowdim.load(tmp_path / "model").transform(body), lowdim.pca(summed).coordinates)


@pytest.mark.parametrize(("cell", "code"), [("3..2", "invalid_table"), ("", "missing_values")])
def test_a_fault_is_placed_as_the_file_has_it(api, cell, code):
    body = f"# A note\ngene,a,b,c\n\nx,1,2,4\n,,,\ny,3,{cell},1\nz,5,1,1\n"
    problem = refused(api.post("/v1/pca", body), 422, code, cell, "row 'y', column 'b' (line 6)")
    assert (problem["row"], problem["column"], problem["line"]) == ("y", "b", 6)


FLAWS = {
    "mark": lambda frame: frame.astype(object).mask(np.eye(*frame.shape, k=2) > 0, "n.d."),
    "gap": lambda frame: frame.mask(np.eye(*frame.shape, k=3) > 0),
    "units": lambda frame: frame.assign(share=[f"{at * at % 7}%" for at in range(len(frame))]),
    "counter": lambda frame: frame.assign(run=range(len(frame))),
    "repeat": lambda frame: pd.concat([frame, frame.iloc[:, -1:]], axis=1),
    "replicate": lambda frame: pd.concat([frame, frame[-1:]]),
    "total": lambda frame: pd.concat([frame, frame.select_dtypes("number").sum().to_frame().T]),
}


@given(
    st.sampled_from(list(SETTLED | ASKED)),
    st.lists(st.sampled_from(list(FLAWS)), max_size=3, unique=True).map(
        lambda names: sorted(names, key=list(FLAWS).index)
    ),
    st.sampled_from(["csv", "tsv", "semicolons"]),
)
def test_each_fix_gets_past_its_fault(name, flaws, writer):
    frame = (SETTLED | ASKED)[name][0].reset_index(drop=True)
    for flaw in flaws:
        frame = frame if flaw == "total" and "repeat" in flaws else FLAWS[flaw](frame)
    body = WRITERS[writer](frame)

    def fault(options):
        try:
            lowdim.pca(body, **options)
        except lowdim.Error as error:
            return error

    def follow(options, earlier, depth):
        if error := fault(options):
            assert error.detail not in earlier and error.code != "invalid_option", (options, error.detail)
            for fix in error.fixes if depth else ():
                follow(options | fix, [*earlier, error.detail], depth - 1)

    follow({}, [], depth=3)
