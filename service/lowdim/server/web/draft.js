// The request that the form stands for. The fields, the curl command and the fit all come from here.

import { optionsOf, partsOf, takenBy } from "./schema.js";
import { state } from "./state.js";

export const FIT_OPTIONS = new Map([...optionsOf("v1/pcoa"), ...optionsOf("v1/pca")]);
// The page always sends a file, and opens its model.
for (const name of ["store", "include", "source"]) FIT_OPTIONS.delete(name);

const OF_FEATURES = ["missing", "preprocess", "top_features", "scale"];
const OF_DISTANCES = ["similarity", "triangle", "distance_column"];

export const tableOf = (files) => files.find(({ part }) => part === "data");

/** What the user chose, over what the preview suggests. */
export function formValues({ chosen, preview, files } = state) {
  const values = {
    name: tableOf(files)?.file.name.replace(/(\.\w+)?(\.gz|\.xz|\.bz2)?$/, ""),
    ...preview?.suggested,
    ...chosen,
  };
  values.method ??= values.metric ? "pcoa" : "pca";
  values.metric ??= "euclidean";
  // Scaling is suggested only for the plain table.
  if (chosen.metric || chosen.preprocess?.length) values.scale = chosen.scale;
  if (values.missing === "iterative" && !("n_components" in chosen))
    values.n_components = preview?.iterative_components;
  return values;
}

/** A fix as values of the form, where only a PCoA has a metric. */
export const asChosen = (fix) => (fix.metric ? { ...fix, method: "pcoa" } : fix);

/** Whether an option bears on a fit with these values. One that does not is neither shown nor sent. */
export function applies(name, values, files = state.files) {
  const isDistances = values.method === "pcoa" && values.metric === "precomputed";
  const step = FIT_OPTIONS.get(name)?.step;
  if (!optionsOf(`v1/${values.method}`).has(name) || tableOf(files)?.unused_options.includes(name)) return false;
  if (step) return !isDistances && Boolean(values.preprocess?.includes(step));
  if (name === "seed") return values.n_components === "parallel";
  return !(isDistances ? OF_FEATURES : OF_DISTANCES).includes(name);
}

/** The files that a route takes, as parts of a form. */
export function partsFor(path, files, { metric } = {}) {
  const isUsed = (part) => partsOf(path).includes(part) && (part !== "tree" || !metric || metric.endsWith("unifrac"));
  return files.filter(({ part }) => isUsed(part)).map(({ part, file }) => [part, file]);
}

export function fitRequest() {
  const values = formValues();
  const path = `v1/${values.method}`;
  const options = Object.fromEntries(Object.entries(values).filter(([name]) => applies(name, values)));
  return { path, parts: partsFor(path, state.files, values), options: takenBy(path, options) };
}

export function readingOptions() {
  const unused = tableOf(state.files)?.unused_options ?? [];
  return takenBy(
    "v1/preview",
    Object.fromEntries(Object.entries(state.chosen).filter(([name]) => !unused.includes(name))),
  );
}
