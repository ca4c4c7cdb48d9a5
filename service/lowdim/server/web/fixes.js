// The fixes that a refusal offers, in the page's words.

const some = (names) => names.slice(0, 3).map((name) => `“${name}”`).join(", ") + (names.length > 3 ? ` and ${names.length - 3} more` : "");

const WORDS = {
  samples_in: (side) => `Samples are in ${side}`,
  header: (names) => `The first row is ${names ? "names" : "data"}`,
  metadata_columns: (names) => `Set ${some(names)} aside`,
  features: (names) => `Analyse ${some(names)}`,
  exclude_features: (names) => `not ${some(names)}`,
  samples: (names) => `Keep ${some(names)}`,
  exclude: (names) => `Leave out ${some(names)}`,
  na_values: (marks) => `Read ${some(marks)} as missing`,
  missing: (policy) => (policy === "drop" ? "Drop those rows" : "Fill with the mean"),
  absent_features: () => "Count them as zero",
  repeated_features: (policy) => (policy === "sum" ? "Add them up" : "Keep each"),
  similarity: (top) => (top === false ? "They are distances" : `They are similarities out of ${top}`),
};

export function inWords(fix) {
  const words = ([name, value]) => WORDS[name]?.(value) ?? `Set ${name.replaceAll("_", " ")} to ${value}`;
  return Object.entries(fix).map(words).join(", ");
}
