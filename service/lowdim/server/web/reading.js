// Setting options, and reading the table again whenever they bear on how it is read.

import { json, wasAborted } from "./api.js";
import { latest, pause } from "./dom.js";
import { partsFor, readingOptions, tableOf } from "./draft.js";
import { state, update } from "./state.js";

const LAYOUT = ["samples_in", "header", "sheet", "layer", "delimiter"];
const OF_LABELS = ["id_column", "features", "exclude_features", "metadata_columns", "samples", "exclude"];
export const TYPING_PAUSE = 250;
export const stopReading = latest();
let running;

export function choose(options, wait = 0) {
  const before = JSON.stringify(readingOptions());
  update({ chosen: { ...state.chosen, ...options }, fitProblem: null });
  if (JSON.stringify(readingOptions()) !== before) read(wait);
}

/** Sets an option from its field. In another layout, the labels that other options name are gone. */
export function setField(name, value) {
  if (!LAYOUT.includes(name)) return choose({ [name]: value }, TYPING_PAUSE);
  update({ labels: null });
  choose({ ...Object.fromEntries(OF_LABELS.map((stale) => [stale, ""])), [name]: value });
}

export function read(wait = 0) {
  if (state.arriving) return; // The table is read once those files have their parts.
  const signal = stopReading();
  update({ isReading: true, readProblem: null, fitProblem: null });
  running = pause(wait).then(() => preview(signal));
}

async function preview(signal) {
  try {
    if (!tableOf(state.files)) throw { detail: "None of these files is marked as the table. Mark one, or add it." };
    const options = { ...readingOptions(), all_labels: true };
    const preview = await json("v1/preview", { parts: partsFor("v1/preview", state.files), options, signal });
    update({ preview, labels: preview.labels, isReading: false });
  } catch (problem) {
    if (!wasAborted(problem) && !signal.aborted) update({ preview: null, readProblem: problem, isReading: false });
  }
}

/** Waits until the preview is that of the files and options as they are now. */
export async function untilRead() {
  while (state.isReading) await Promise.all([running, pause(20)]);
}
