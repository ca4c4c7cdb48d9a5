"""What names mean: the words of many fields, and the columns of some tools. Nothing else in `io` knows a name."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

NAMED_COLUMNS = 1000  # Names are looked up among so many columns.

_UNIT = "sample|patient|subject|specimen|participant|respondent|donor|obs|observation|site|station|plot|quadrat"
_NUMBERED = rf"({_UNIT}|id|case|client|customer|animal|row|record|run|serial|s[rl]?|zip|post(al)?)"
_NUMBERED += r"[ _.-]*(code[ _])?(#|n[or]\.?|num|number|code)"
_ID = r"[ _.-]?(ids?|names?|symbols?|accessions?)"
_SECONDS = r"([ _]?[(\[]?(m?s|sec|min|h)[)\]]?)?"
_CHROMOSOME = r"[#' ]*(gene[ _.])?chr(om(osome)?)?(_name)?'?"
_POSITION = r"[#' ]*(gene[ _.]|chrom)?(start|end|stop|pos(ition)?)(_position)?'?"
_MASS = r"[#' ]*(row |average |mean )?m/?z(med|min|max)?'?"
_RETENTION = r"[#' ]*(row |average |mean )?(rt(med|min|max)?|retention time) ?(\(min\))?'?"
_GROUP = "ctrl|ctl|control|trt|treat(ed|ment)?|wt|ko|mock|tumou?r|normal|patient|site|plot|station|mouse|qc|rep"
SUMMARY_WORDS = [
    "total",
    "totaal",
    "sum",
    "somme",
    "gesamt",
    "overall",
    "mean",
    "average",
    "avg",
    "mittelwert",
    "moyenne",
]
_MEASURE = (
    r"(([kcdmµμunp]?(m|g|l|s|mol|eq|v|w|j)|[kmgh]?(pa|hz|wh|b)|[mµμunk][an]|m?bar|k?cal|k|h|d|t|ha|hrs?|min|sec|yrs?"
    r"|ft|in|lbs?|oz|mi|mph|psi|atm|mmhg|rpm|bpm|pp[mbt]|psu|ntu|cfu|dba?|lux|rad|a\.?u\.?|m?i?u|wt ?%"
    r"|deg(rees?)?[ _]?[cfnew]?|°[cf]?|celsius|percent|(second|minute|hour|day|week|month|year|gram|met(er|re))s?"
    r"|usd|eur|gbp|[$€£¥])(\^?-?[1-3]|⁻?[¹²³])?)"
)

TERMS = {
    # A column that tells samples apart, or groups them.
    "label": r"#? ?(id|(sample|feature|otu|asv|row)[ _.-]?(id|names?|labels?)|unnamed: 0|__index_level_0__)",
    "key": rf".+[ _.-]id|unnamed: 0(\.\d+)?|__index_level_\d+__|uuid|geneid|index|zip|{_UNIT}|{_NUMBERED}"
    r"|(?-i:.*[a-z](ID|Id))",
    "label if first": r"#|#?(index|sample|name|label|subject|specimen)|n[or]\.|(?-i:N[or])",
    "row noun": rf"{_UNIT}|{_NUMBERED}|.*_id|species|country( name)?|place|region|state|city",
    "samples": r"#?samples?([ _.-]*[a-z]{2,})*",
    "class": r"(type|labels?|class|target|group|cluster|category|batch|block|replicate|treatment|cultivar|variety)"
    r"([ _.-]?(label|code|no\.?|number))?",
    "class among measurements": r"(.+[ _.])?(type|class|group|category|segment)|(type|class|kind)[ _.]of[ _.].+"
    r"|species|genotype|rep|transect|region|channel|origin|outcome|diagnosis",
    "date": rf"(year|yr|jahr|année|año|date|timestamp|datetime|epoch){_SECONDS}",
    "date if first": rf"(time|ts){_SECONDS}",
    # A column of lists.
    "vector": r"(.*[ _.-])?(embeddings?|vectors?|features|pixels|values|counts)",
    "tags": r"(.*[ _.-])?(tags|labels|ids|categories|groups|classes)|(?-i:.*[a-z]I[Dd]s)",
    # The first column of a table that has its features in rows.
    "features": rf"# ?(otu|asv|feature)({_ID})?|(gene|otu|asv|transcript|probe ?set|mirna|entrez([ _]?gene)?)({_ID})?"
    rf"|ensgene|ensembl.*|(hgnc|hugo|mgi|clade){_ID}|(target|tracking|feature)[ _.-]?id|feature|id_ref"
    r"|(majority )?protein ids|locus_tag|sgrna",
    "features or samples": rf"#?(taxon|taxonomy|protein|peptide|metabolite|uniprot|pathway|gene family)({_ID})?"
    rf"|probe{_ID}|tax_?id",
    "things counted": r"(.+[ _.-])?(species|taxa|genus|family|word|term|item|product)([ _.-]?names?)?",
    "axis": r"(wave ?(length|number)s?|(raman|chemical) shift|m/?z|ppm|nm|cm-1)([ _/.]+\S{1,8}| ?[(\[].{1,6}[)\]])?",
    # Its other columns.
    "chromosome": _CHROMOSOME,
    "position": _POSITION,
    "mass": _MASS,
    "retention": _RETENTION,
    "peptides": r"[#' ]*# ?peptides'?",
    "coverage": r"[#' ]*(coverage.*|# ?psms)'?",
    "annotation": rf"{_CHROMOSOME}|{_POSITION}|{_MASS}|{_RETENTION}|[#' ]*(strand|width|\(c\)m|gc[ _.]content|copies"
    r"|npeaks|charge|((gene|transcript|exon|eff(ective)?)[ _.]?)?length|entrez.*|.*tax(onomy)?_?id|n\..*sequences"
    r"|coverage \[%\]|base ?mean|log2?[ _]?(f(c|old ?change)|cpm)|lfcse|stat|lr|aveexpr|(adj\.)?p[ ._-]?val(ue)?|padj"
    r"|fdr|(unique )?peptides|psms)'?",
    "measure": r"lfq|intensity|ibaq|peptides|counts?|coverage \[%\]|abundances?|area|num|frac|tpm|[fr]pkm|cpm"
    r"|avg_signal|pval",
    "normalised measure": ".*lfq.*",
    # The label of one row, or of one column.
    "gene": r"(?-i:ENS[A-Z]*[GTP]\d{11}.*|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}.*|Y[A-P][LR]\d{3}[WC].*"
    r"|[NX][MR]_\d{6,}.*|ILMN_\d+|\d+(_[a-z])?_at|cg\d{8}|[ACGT]{40,}|[dk]__.+|[a-z]{3}-(miR|let)-.+)"
    r"|(z?otu|asv)[ _.-]?\d+",
    "common gene": "ACTB|GAPDH|B2M|RPLP0|TP53|TRP53|MYC|BRCA1|EGFR|A1BG|A2M|XKR4",
    "sample": rf"sample[ _.-]*(\w|\w*\d.*)|(.+[ _.-])?({_GROUP})[ _.-]*(rep)?\d+([ _.-].*)?"
    r"|(?-i:[SED]R[RXS]\d{6,}.*|GSM\d+.*|TCGA-.+|.+\.(bam|CEL|mzX?ML)\b.*)",
    "unassigned reads": r"__(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)",
    "total": r"(grand )?(total( count| read)?|sum)s?:?",
    "summary": rf"(.*[^a-z])?(sub|col|grand)?({'|'.join(SUMMARY_WORDS)})(s|e|a|me)?([^a-z].*)?",
    "statistic": r"median|s\.?d\.?|std\.? ?(dev\.?)?|sem?|var(iance)?|cv|min(imum)?|max(imum)?|count|n|\d+%",
    "species rank": "s__.*",
    "rank": "[a-z]__.*",
    # The numbers in a list of pairs.
    "distance": r"(.*[ _.-])?(dist(ances?)?|dissimilarity)",
    "similarity": r"(.*[ _.-])?(ani|aai|p?ident(ity)?|sim(ilarity)?|cor(r|relation)?)",
    # A cell of the row under the header.
    "units": r"(units?|einheit(en)?|unités?|unidad(es)?):?",
    "unit": rf"(?-i:[mgsh]|[LKVW])|(?![a-z]$)(1 ?/ ?)?{_MEASURE}([ .·*/]{{1,3}}{_MEASURE}){{0,4}}"
    rf"|\w{{2,12}} ?/ ?(\d+ ?)?{_MEASURE}|{_MEASURE}( \w+)? ?/ ?[\w ]{{2,12}}"
    r"|[%‰°].{0,12}|[ymd]{2,4}[-/.][ymdhs:/. -]+",
    "censored": r"[<>≤≥].*|n[./]?d\.?|bdl|b?lo[dq]",
}
"""Each term, and the pattern of the whole names that have that meaning, in any letter case."""

ABOVE_LABELS = ("label", "label if first", "row noun", "features", "features or samples", "axis")
"""The terms of a name that stands above a column of labels."""
PLACES = (("chromosome", "position"), ("mass", "retention"), ("peptides", "coverage"))
"""The pairs of terms by which a table places a gene, a peak or a protein."""


class Tool(NamedTuple):
    """What one program writes beside the measurements."""

    signature: tuple[str, ...]
    """The columns by which its tables are known."""
    label: str
    own_columns: str
    """The pattern of those that are no features."""
    n_describing_rows: int = 0
    """So many rows under the header may describe the columns."""


TOOLS = {
    "mothur": Tool(("label", "Group", "numOtus"), "Group", "label|numOtus"),
    "PLINK": Tool(("FID", "IID"), "IID", "FID|PAT|MAT|SEX|PHENOTYPE"),
    "Qualtrics": Tool(
        ("StartDate", "ResponseId"),
        "ResponseId",
        r"(Start|End|Recorded)Date|Status|Progress|Duration .in seconds.|Finished|ExternalReference"
        r"|Location(Latitude|Longitude)|Q_[A-Za-z]+Score|.+_(First Click|Last Click|Page Submit|Click Count)",
        n_describing_rows=2,
    ),
}


@cache
def pattern(*terms: str) -> re.Pattern[str]:
    """The pattern of the names that mean any of these terms."""
    return re.compile("|".join(f"(?:{TERMS[term]})" for term in terms), re.IGNORECASE)


def means(name: str | None, *terms: str) -> bool:
    """Whether a name means any of these terms."""
    return pattern(*terms).fullmatch(name or "") is not None


def mostly_mean(labels: Sequence[str | None], term: str) -> bool:
    """Whether labels, taken together, mean a term."""
    return 2 * sum(means(label, term) for label in labels) > len(labels)


def tool_of(names: Collection[str]) -> Tool | None:
    """The tool that wrote a table with these columns, if it is a known one."""
    for tool in TOOLS.values():
        if tool.signature[0] in names and all(name in names for name in tool.signature):
            return tool
    return None
