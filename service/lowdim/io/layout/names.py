"""What a column's name says of its role."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from lowdim.io.cells import Purpose
from lowdim.io.options import Reading
from lowdim.labels import Labels, expand, lookup, numbered, split_choices

NAMED_COLUMNS = 1000  # Labels and keys are looked for by name among this many columns.

_LABELS = re.compile(
    r"(?i)#? ?(id|(sample|feature|otu|asv|row)[ _.-]?(id|names?|labels?)|unnamed: 0|__index_level_0__)"
)
_UNIT = "sample|patient|subject|specimen|participant|respondent|donor|obs|observation|site|station|plot|quadrat"
_NUMBERED = rf"({_UNIT}|id|case|client|customer|animal|row|record|run|serial|s[rl]?|zip|postal)"
_NUMBERED += r"[ _.-]*(code[ _])?(#|n[or]\.?|num|number|code)"
_KEY = re.compile(
    rf"(?i:.+[ _.-]id|unnamed: 0(\.\d+)?|__index_level_\d+__|uuid|geneid|index|{_UNIT}|{_NUMBERED})|.*[a-z](ID|Id)"
)
_MAYBE_LABELS = re.compile(r"(?i:#|#?(index|sample|name|label|subject|specimen)|n[or]\.)|N[or]")
_CLASSES = re.compile(
    r"(?i)(type|labels?|class|target|group|cluster|category|batch|block|replicate|treatment|cultivar|variety)"
    r"([ _.-]?(label|code|no\.?|number))?"
)
_MAYBE_CLASSES = re.compile(
    r"(?i)(.+[ _.])?(type|class|group|category|segment)|(type|class|kind)[ _.]of[ _.].+"
    r"|species|genotype|rep|transect|region|channel|origin|outcome|diagnosis"
)
_ROW_NOUNS = re.compile(rf"(?i){_UNIT}|{_NUMBERED}|species|country( name)?|place|region|state|city")
_TIMES = re.compile(
    r"(?i)(year|yr|jahr|année|año|date|time|ts|timestamp|datetime|epoch)([ _]?[(\[]?(m?s|sec|min|h)[)\]]?)?"
)

_ID = r"[ _.-]?(ids?|names?|symbols?|accessions?)"
_FEATURES = re.compile(
    rf"(?i)# ?(otu|asv|feature)({_ID})?|(gene|otu|asv|transcript|probe ?set|mirna|entrez([ _]?gene)?)({_ID})?"
    rf"|ensgene|ensembl.*|(hgnc|hugo|mgi|clade){_ID}|(target|tracking|feature)[ _.-]?id|feature|id_ref"
    r"|(majority )?protein ids|locus_tag|sgrna"
)
_MAYBE_FEATURES = re.compile(
    rf"(?i)#?(taxon|taxonomy|protein|peptide|metabolite|uniprot|pathway|gene family)({_ID})?|probe{_ID}|tax_?id"
)
_AXIS = re.compile(
    r"(?i)(wave ?(length|number)s?|(raman|chemical) shift|m/?z|ppm|nm|cm-1)([ _/.]+\S{1,8}| ?[(\[].{1,6}[)\]])?"
)
_CHROMOSOME = r"(gene[ _.])?chr(om(osome)?)?(_name)?"
_POSITION = r"(gene[ _.]|chrom)?(start|end|stop|pos(ition)?)(_position)?"
_MASS = r"(row |average )?m/?z(med|min|max)?"
_RETENTION = r"(row |average )?(rt(med|min|max)?|retention time) ?(\(min\))?"
_PLACES = [
    [re.compile(rf"(?i)[#' ]*({name})'?") for name in pair]
    for pair in ((_CHROMOSOME, _POSITION), (_MASS, _RETENTION), ("# ?peptides", r"coverage.*|# ?psms"))
]
"""The pairs of columns that place a gene, a peak or a protein."""
_ANNOTATIONS = re.compile(
    rf"(?i)[#' ]*({_CHROMOSOME}|{_POSITION}|{_MASS}|{_RETENTION}|strand|width|\(c\)m|gc[ _.]content|copies|npeaks"
    r"|((gene|transcript|exon|eff(ective)?)[ _.]?)?length|entrez.*|.*tax(onomy)?_?id|n\..*sequences|coverage \[%\]"
    r"|base ?mean|log2?[ _]?(f(c|old ?change)|cpm)|lfcse|stat|lr|aveexpr|(adj\.)?p[ ._-]?val(ue)?|padj|fdr"
    r"|(unique )?peptides|psms)'?"
)
_SYMBOLS = frozenset({"ACTB", "GAPDH", "B2M", "RPLP0", "TP53", "TRP53", "MYC", "BRCA1", "EGFR", "A1BG", "A2M", "XKR4"})
_GENES = re.compile(
    r"ENS[A-Z]*[GTP]\d{11}.*|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}.*|Y[A-P][LR]\d{3}[WC].*|[NX][MR]_\d{6,}.*|ILMN_\d+"
    r"|\d+(_[a-z])?_at|cg\d{8}|(?i:z?otu|asv)[ _.-]?\d+|[ACGT]{40,}|[dk]__.+|[a-z]{3}-(miR|let)-.+"
)
_GROUPS = "ctrl|ctl|control|trt|treat(ed|ment)?|wt|ko|mock|tumou?r|normal|patient|site|plot|station|mouse|qc|rep"
_SAMPLES = re.compile(
    rf"(?i:sample[ _.-]*(\w|\w*\d.*)|(.+[ _.-])?({_GROUPS})[ _.-]*(rep)?\d+([ _.-].*)?)"
    r"|[SED]R[RXS]\d{6,}.*|GSM\d+.*|TCGA-.+|.+\.(bam|CEL|mzX?ML)\b.*"
)
_UNASSIGNED = re.compile(
    r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)|N_(unmapped|multimapping|noFeature|ambiguous)"
)

LEADING_COLUMNS = (
    (["label", "Group", "numOtus"], 1),  # mothur's shared file.
    (["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"], 1),  # PLINK's dosages.
    (["FID", "IID"], 1),
)
"""The columns that some tools write before the features, each with the place of the one that labels the rows."""


def names_labels(name: str) -> bool:
    """Tell whether this is a usual name for the column of row labels, such as `id` or `#SampleID`."""
    return bool(_LABELS.fullmatch(name))


def names_keys(name: str) -> bool:
    """Tell whether this names an identifier that may repeat, such as `patient_id`."""
    return bool(_KEY.fullmatch(name))


def may_name_labels(name: str) -> bool:
    """Tell whether this names labels provided that the cells are distinct, as `sample` does."""
    return bool(_MAYBE_LABELS.fullmatch(name))


def names_classes(name: str) -> bool:
    """Tell whether whole numbers under this name are the codes of groups, as under `Type` or `target`."""
    return bool(_CLASSES.fullmatch(name))


def may_name_classes(name: str) -> bool:
    """Tell whether this names groups provided that the cells count up from 0 or 1, as `species` does."""
    return bool(_MAYBE_CLASSES.fullmatch(name))


def names_times(name: str) -> bool:
    """Tell whether this names when a sample was taken."""
    return bool(_TIMES.fullmatch(name))


def names_features(name: str) -> bool:
    """Tell whether this names the first column of a table with its features in rows, as `gene_id` does."""
    return bool(_FEATURES.fullmatch(name))


def may_name_features(name: str) -> bool:
    """Tell whether this names things that are features in some studies and samples in others, as `taxon` does."""
    return bool(_MAYBE_FEATURES.fullmatch(name))


def names_axis(name: str) -> bool:
    """Tell whether this names the axis of a spectrum."""
    return bool(_AXIS.fullmatch(name))


def names_annotation(name: str) -> bool:
    """Tell whether this names numbers that describe a gene or a peak, as `Start` does."""
    return bool(_ANNOTATIONS.fullmatch(name))


def place_features(names: Labels) -> bool:
    """Tell whether the first columns place a gene or a peak, as `chr` and `start`, or `mz` and `rt` do."""
    return any(all(any(map(kind.fullmatch, names[:10])) for kind in pair) for pair in _PLACES)


def include_symbols(labels: Sequence[str | None]) -> bool:
    """Tell whether some of these are the symbols of genes that nearly every study has."""
    return len(_SYMBOLS.intersection(map(str.upper, filter(None, labels)))) > 1


def names_unassigned(name: str) -> bool:
    """Tell whether this is HTSeq's or STAR's name for the reads that belong to no gene."""
    return bool(_UNASSIGNED.fullmatch(name))


def names_total(name: str) -> bool:
    """Tell whether this names the sum of all features."""
    return name.lower().rstrip("s:").removeprefix("grand ") in ("total", "sum", "total count", "total read")


def look_like_genes(labels: Sequence[str | None]) -> bool:
    """Tell whether most of these are identifiers of genes, probes or taxa."""
    return 2 * sum(bool(_GENES.fullmatch(label or "")) for label in labels) > len(labels)


def look_like_samples(labels: Sequence[str]) -> bool:
    """Tell whether most of these are named as samples or sequencing runs are."""
    return 2 * sum(bool(_SAMPLES.fullmatch(label)) for label in labels) > len(labels)


def heads_labels(name: str) -> bool:
    """Tell whether a first cell with this name makes its row a header, even if the rest are numbers."""
    tests = names_labels, may_name_labels, names_features, may_name_features, names_axis
    return any(test(name) for test in tests) or name.lower().endswith("_id") or bool(_ROW_NOUNS.fullmatch(name))


def places_named(test: Callable[[str], bool], names: Labels) -> tuple[int, ...]:
    """Give the places, among the first `NAMED_COLUMNS`, of the names that pass a test."""
    first = tuple(names[:NAMED_COLUMNS])
    is_short = sum(map(len, first)) < 2**15  # A model's callers send the same header again and again.
    return (_places_named if is_short else _places_named.__wrapped__)(test, first)


@lru_cache(128)
def _places_named(test: Callable[[str], bool], names: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(at for at, name in enumerate(names) if test(name))


def names_identifiers(name: str) -> bool:
    """Tell whether this names labels, or an identifier that may repeat."""
    return names_labels(name) or names_keys(name)


def leading_columns(names: Labels, options: Reading) -> tuple[int, int] | None:
    """Give the count of a tool's leading columns and the place of its labels, unless the caller has chosen columns."""
    if options.id_column or options.features:
        return None
    return next(((len(first), at) for first, at in LEADING_COLUMNS if list(names[: len(first)]) == first), None)


def column_of(feature: str, names: Collection[str]) -> str:
    """Name the column that a feature comes from: itself, or the column of lists `v` for `v[3]`."""
    return feature if feature in names else feature.rpartition("[")[0]


def may_be_features(names: Labels, options: Reading) -> set[str]:
    """Name the columns that the caller's options leave to be features. Only their lists are spread out."""
    known = set(names)
    chosen = {column_of(feature, known) for feature in split_choices(options.features, known)}
    return (chosen or known) - set(split_choices(options.metadata_columns, known))


def verbatim_columns(names: Labels | None, options: Reading, purpose: Purpose, n_columns: int) -> list[int]:
    """Give the columns that may be labels or metadata, and whose cells are therefore kept as written."""
    if purpose == "metadata":
        return list(range(n_columns))
    named = list(places_named(names_identifiers, names or ()))
    if not (options.id_column or options.metadata_columns):
        return named
    names = names or numbered(n_columns)
    chosen = lookup([options.id_column or "", *expand(options.metadata_columns, names)], names)
    return sorted({*named, *chosen} - {-1})
