// How a row stands to a PCA's outlier limits, in plain words.

import { json, records } from "./api.js";
import { latest } from "./dom.js";
import { state, update, watch } from "./state.js";
import { modelPath } from "./view.js";
import { figure, some } from "./words.js";

const asking = latest();

const causesOf = (verdict) => [verdict.cause_1, verdict.cause_2, verdict.cause_3].filter(Boolean);

export function verdictInBrief(verdict) {
  if (verdict.outlier === null) return "too few cells";
  return verdict.outlier ? `beyond: ${causesOf(verdict).join(", ")}` : "within";
}

export function verdictInWords(verdict) {
  const { outlier, t2, t2_limit, q, q_limit } = verdict;
  if (outlier === null) return "It has too few cells to be judged.";
  const against = (name, value, limit) => `(${name} ${figure(value)}, limit ${figure(limit)})`;
  const distance = t2 > t2_limit ? "unusually far" : "at an ordinary distance";
  return [
    outlier ? "An outlier." : "Not an outlier.",
    `It lies ${distance} from the centre ${against("T²", t2, t2_limit)}.`,
    q_limit > 0 &&
      `It ${q > q_limit ? "breaks" : "follows"} the usual pattern among the features ${against("Q", q, q_limit)}.`,
    outlier && causesOf(verdict).length && `Most to blame: ${some(causesOf(verdict))}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Rows are judged as the outlier plot was last told to. */
function followView({ view, limits }) {
  const asked = { ...limits, level: view.level, n_components: view.n_components };
  if (view.plot === "outliers" && JSON.stringify(asked) !== JSON.stringify(limits))
    update({ limits: asked, verdicts: null });
}

/** The training rows are judged only once one is selected. A model with no limits has no verdicts. */
async function judge({ model, selected, verdicts }) {
  const signal = asking();
  if (verdicts || !selected.length || !model?.links.outliers) return;
  const rows = await json(modelPath("outliers"), { query: state.limits, signal }).then(records, () => []);
  if (!signal.aborted) update({ verdicts: new Map(rows.map((row) => [row.label, row])) });
}

watch(["view"], followView);
watch(["selected", "limits"], judge);
