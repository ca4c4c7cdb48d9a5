// Opens a stored model, and says what it is.

import { json, loadVega, records, wasAborted } from "./api.js";
import { $, button, latest } from "./dom.js";
import { refusal, showNotes, warningNote } from "./notes.js";
import { MOST_IN_SUMMARY, refitWith, reopenForm } from "./recipe.js";
import { NO_MODEL, state, update, watch } from "./state.js";
import { modelPath, viewFrom } from "./view.js";
import { count, titleOf, valueInWords } from "./words.js";

const opening = latest();

export function closeModel() {
  update(NO_MODEL);
  return opening();
}

export async function openModel(wanted) {
  const signal = closeModel();
  loadVega().catch(() => {}); // A head start. The plot tries again, and says if it fails.
  try {
    const model = await json(`v1/models/${encodeURIComponent(wanted.get("model"))}`, { signal });
    const [columns, categories, headline] = await Promise.all(
      [columnsOf, categoriesOf, headlineOf].map((ask) => ask(model, signal)),
    );
    signal.throwIfAborted();
    update({ model, columns, headline, view: viewFrom(wanted, model, categories), test: { group: categories[0] } });
  } catch (problem) {
    if (!wasAborted(problem)) update({ modelProblem: problem });
  }
}

async function columnsOf(model, signal) {
  const named = model.input.metadata_columns;
  if (!model.links.coordinates) return [];
  if (named.length < MOST_IN_SUMMARY) return named;
  const { columns } = await json(modelPath("coordinates", model), {
    query: { limit: 1, metadata_columns: "all" },
    signal,
  });
  return [...named, ...columns.slice(model.n_components + named.length)];
}

/** The columns that put the samples in groups. They are only first choices, so a model opens without them. */
async function categoriesOf(model, signal) {
  if (!model.links.associations) return [];
  const rows = await json(modelPath("associations", model), { query: { permutations: 0 }, signal }).then(
    records,
    () => [],
  );
  return rows.filter(({ kind, r_squared }) => kind === "category" && r_squared !== null).map(({ label }) => label);
}

/** With negative eigenvalues, ratios of the total can pass 1, so the share is of the positive ones. */
async function headlineOf(model, signal) {
  const isOfPositive = model.negative_eigenvalues?.count > 0;
  const ratios = isOfPositive
    ? records(await json(modelPath("explained-variance", model), { query: { limit: 2 }, signal })).map(
        (row) => row.ratio_of_positive,
      )
    : model.explained_variance_ratio.slice(0, 2);
  const share = 100 * ratios.reduce((sum, ratio) => sum + ratio);
  const whole = isOfPositive ? "positive eigenvalues" : "variance";
  return (
    share > 0 &&
    share < 100.05 &&
    `${share.toFixed(1)}% of the ${whole} in ${model.components.slice(0, 2).join(" and ")}`
  );
}

function factsOf({ method, options, n_samples, n_features, id }, headline) {
  return [
    method === "pca" ? "PCA" : `PCoA${n_features ? ` (${valueInWords("metric", options.metric)})` : " of distances"}`,
    count(n_samples, "sample"),
    n_features && count(n_features, options.scale ? "scaled feature" : "feature"),
    options.preprocess !== "none" && options.preprocess.replaceAll(",", " → "),
    headline,
    id,
  ]
    .filter(Boolean)
    .join(" · ");
}

function show({ model, modelProblem, headline }) {
  document.title = model ? `${titleOf(model)} · lowdim` : "lowdim";
  $("#model h1").textContent = model ? titleOf(model) : "Model";
  $("#facts").textContent = model ? factsOf(model, headline) : "";
  $("#opened").hidden = $("#refit").hidden = !model;
  const retry = () => openModel(new URLSearchParams(location.search));
  const warnings = (model?.warnings ?? []).map((warning) => {
    const more = [button("Change the options", () => reopenForm())];
    return warningNote(warning, { sent: model.options, apply: refitWith, more });
  });
  showNotes("model", modelProblem && refusal(modelProblem, { retry }), ...warnings);
}

watch(["model", "modelProblem"], show);
watch(["key"], () => state.modelProblem && openModel(new URLSearchParams(location.search)));
$("#refit").onclick = () => reopenForm();
