// New rows, placed on a model and checked against its limits.

import { json, records, wasAborted } from "./api.js";
import { $, button, element, fill, latest, onFiles, quiet, table } from "./dom.js";
import { field } from "./fields.js";
import { note, refusal, showNotes } from "./notes.js";
import { namedIn, optionsOf } from "./schema.js";
import { state, update, watch } from "./state.js";
import { verdictInBrief } from "./verdicts.js";
import { drawsSamples, modelPath, plotsOf, setView } from "./view.js";
import { count, figure } from "./words.js";

const MOST_LISTED = 100;
const READING = optionsOf("v1/models/{model}/transform");
const [placing, judging] = [latest(), latest()];

export async function placeRows(chosen, options = {}) {
  const signal = placing();
  update({
    placed: null,
    newVerdicts: null,
    placeProblem: null,
    selected: state.selected.filter(({ isNew }) => !isNew),
  });
  let file = chosen;
  try {
    file = new File([await chosen.arrayBuffer()], chosen.name); // Each plot sends it again, so it must not change.
    const coordinates = await json(modelPath("transform"), { parts: [["data", file]], options, signal });
    const plot = [state.view.plot, ...plotsOf(state.model)].find(drawsSamples) ?? state.view.plot;
    update({ placed: { file, options, coordinates }, zoom: null });
    if (plot !== state.view.plot) setView({ plot });
  } catch (problem) {
    if (!wasAborted(problem)) update({ placeProblem: { problem, file, options } });
  }
}

/** A model that has no limits gives no verdicts, and its outlier plot says why. */
async function judge({ model, placed }) {
  const signal = judging();
  if (!placed || !model.links.outliers) return update({ newVerdicts: null });
  const asked = { parts: [["data", placed.file]], options: placed.options, query: state.limits, signal };
  const newVerdicts = await json(modelPath("outliers"), asked).then(records, () => null);
  if (!signal.aborted) update({ newVerdicts });
}

/** Beside its fixes, a refusal has a field for each option that it names. */
function problemNote({ problem, file, options }) {
  const typed = {};
  const again = (more) => placeRows(file, { ...options, ...more });
  const names = namedIn(problem.detail ?? "", READING).filter((name) => !problem.fixes?.some((fix) => name in fix));
  const fields = names.map((name) => field(READING.get(name), (value) => (typed[name] = value)).node);
  const more = [
    ...fields,
    fields.length && button("Place them", () => again(typed)),
    button("Dismiss", () => update({ placeProblem: null })),
  ];
  return refusal(problem, { sent: options, apply: again, retry: again, more });
}

function summary({ file, coordinates }, verdicts) {
  const nOutliers = verdicts?.filter(({ outlier }) => outlier).length;
  const judged = verdicts ? ` Beyond the limits: ${nOutliers ? nOutliers.toLocaleString("en") : "none"}.` : "";
  const remove = () => update({ placed: null, selected: state.selected.filter(({ isNew }) => !isNew) });
  return note(
    "info",
    `${count(coordinates.index.length, "new row")} from “${file.name}”.${judged}`,
    button("Remove them", remove),
  );
}

function listing({ columns, index, data }, verdicts) {
  const row = (label, at) => [
    label,
    ...(verdicts ? [verdictInBrief(verdicts[at])] : []),
    ...data[at].map((value) => figure(value, 4)),
  ];
  const rows = table(["New row", ...(verdicts ? ["Limits"] : []), ...columns], index.slice(0, MOST_LISTED).map(row));
  return element(
    "div",
    {},
    rows,
    index.length > MOST_LISTED && quiet(`These are the first ${MOST_LISTED}. The download has them all.`),
  );
}

function show({ placed, placeProblem, newVerdicts }) {
  showNotes("placed", placeProblem && problemNote(placeProblem), placed && summary(placed, newVerdicts));
  fill($("#placed"), placed && listing(placed.coordinates, newVerdicts));
}

watch(["model"], placing);
watch(["placed", "limits"], judge);
watch(["placed", "placeProblem", "newVerdicts"], show);
onFiles($("#new-rows"), ([file]) => placeRows(file));
