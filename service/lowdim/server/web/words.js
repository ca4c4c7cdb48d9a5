// The page's words for the API's options, their values and their fixes. What has none here goes by its own name.

const LABELS = new Map(Object.entries({
  method: "Method", metric: "Distance", n_components: "Components", min_variance: "Share of variance to keep",
  missing: "Missing cells", preprocess: "Steps", total: "Row total", top_features: "Most variable features",
  scale: "Scale features to unit variance", center: "Centre features", whiten: "Scale coordinates to unit variance",
  samples_in: "Samples are in", header: "First row", id_column: "Column of labels", decimal: "Decimal mark",
  na_values: "Also missing", features: "Only these features", exclude_features: "Features to leave out",
  metadata_columns: "Columns to set aside", samples: "Only these samples", exclude: "Samples to leave out",
  pivot: "Columns of a long table", absent_features: "Features that a sample lacks", strict: "Guess no column's role",
  similarity: "Similarity of identical samples", triangle: "Half to use", spectrum: "Every eigenvalue",
  x: "Across", y: "Up", group: "Colour", top: "Features shown", colors: "Colours", sample: "Most points",
  strata: "Permute within", by: "Test each term", pairwise: "Test each pair of groups",
}));

const VALUES = new Map(Object.entries({
  "method=pca": "PCA", "method=pcoa": "PCoA", "metric=precomputed": "the table is distances",
  "metric=euclidean": "Euclidean", "metric=braycurtis": "Bray-Curtis", "metric=jaccard": "Jaccard",
  "metric=unweighted_unifrac": "unweighted UniFrac", "metric=weighted_unifrac": "weighted UniFrac",
  "missing=error": "refuse", "missing=drop": "drop those rows", "missing=mean": "fill with the mean",
  "missing=iterative": "fill by iterative PCA", "missing=predict": "place rows by the cells that they have",
  "header=true": "names", "header=false": "data",
  "decimal=.": "point", "decimal=,": "comma", "n_components=parallel": "those that beat noise (parallel analysis)",
  "repeated_features=error": "refuse", "repeated_features=number": "keep each", "repeated_features=sum": "add them up",
  "absent_features=error": "are missing", "absent_features=zero": "are zero",
  "ellipses=t": "robust (t)", "ellipses=mean": "of the mean", "labels=true": "sample names", "labels=false": "none",
  "spectrum=true": "yes", "spectrum=false": "no",
  "by=terms": "after those before it", "by=margin": "after all the others",
  "part=data": "Table", "part=metadata": "About the samples", "part=feature_metadata": "About the features",
  "part=tree": "Tree",
}));

const FIXES = new Map(
  Object.entries({
    samples_in: (side) => `samples are in ${side}`,
    header: (isNames) => `the first row is ${isNames ? "names" : "data"}`,
    id_column: (name) => `take the labels from “${name}”`,
    pivot: ([sample, feature, value]) => `make a table of “${value}”, by “${sample}” and “${feature}”`,
    strict: (isStrict) => (isStrict ? "guess no column's role" : "find the columns' roles"),
    metadata_columns: (names) => `set ${names.length ? some(names) : "nothing"} aside`,
    features: (names, fix) =>
      names.length && !names.includes("*")
        ? `analyse ${some(names)}`
        : `analyse every ${fix.metadata_columns?.length ? "other " : ""}number column`,
    exclude_features: (names) => `leave out ${some(names)}`,
    samples: (names) => (names.join() === "*" ? "all are samples" : `the samples are ${some(names)}`),
    exclude: (names) => `leave out ${some(names)}`,
    na_values: (marks) => `read ${some(marks)} as missing`,
    decimal: (mark) => `the decimal mark is a ${valueInWords("decimal", mark)}`,
    sheet: (name) => `read the sheet “${name}”`,
    layer: (name) => `read the layer “${name}”`,
    missing: (policy) => valueInWords("missing", policy),
    repeated_features: (policy) => valueInWords("repeated_features", policy),
    absent_features: () => "count absent features as zero",
    similarity: (top) => (top === false ? "they are distances" : `they are similarities out of ${top}`),
    triangle: (half) => (half === "mean" ? "average the two directions" : `use the ${half} half`),
    distance_column: (name) => `the distances are in column “${name}”`,
    metric: (name) => `use ${valueInWords("metric", name)} distances`,
    scale: (isScaled) => (isScaled ? "scale the features" : "do not scale"),
    n_components: (number) => `use ${count(number, "component")}`,
    move_alias: () => "move the alias to this model",
    group: (name) => `group by “${name}”`,
    terms: (names) => `test ${some([names].flat())} as terms`,
    center: (kind) => `take each group's ${kind} as its centre`,
    pairwise: () => "do not test pairs",
  }),
);

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const figure = (value, digits = 3) =>
  typeof value === "number" ? String(+value.toPrecision(digits)) : String(value ?? "–");

export function some(names) {
  const rest = names.length > 3 ? ` and ${(names.length - 3).toLocaleString("en")} more` : "";
  return (
    names
      .slice(0, 3)
      .map((name) => `“${name}”`)
      .join(", ") + rest
  );
}

export const labelOf = (name) => LABELS.get(name) ?? capital(name.replaceAll("_", " "));

export const valueInWords = (name, value) => VALUES.get(`${name}=${value}`) ?? String(value);

/** A list of labels in a fix is whole, so only what it adds to the options that were `sent` is named. */
export function fixInWords(fix, sent = {}) {
  const words = ([name, value]) => {
    const before = new Set([sent[name]].flat());
    const added = Array.isArray(value) && name !== "pivot" ? value.filter((item) => !before.has(item)) : [];
    if (FIXES.has(name)) return FIXES.get(name)(added.length ? added : value, fix);
    return `set “${labelOf(name)}” to ${valueInWords(name, value)}`;
  };
  const { features, ...others } = fix; // The features come last, as what the others leave.
  const entries = Object.entries(features ? { ...others, features } : others);
  return capital(entries.map(words).join(", "));
}

export const titleOf = (model) => model.name || model.aliases[0] || model.id;
