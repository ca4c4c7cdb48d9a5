// Fitting what the form shows, and opening the model.

import { runJob, wasAborted } from "./api.js";
import { latest, navigate } from "./dom.js";
import { fitRequest } from "./draft.js";
import { untilRead } from "./reading.js";
import { state, update, watch } from "./state.js";

const fitting = latest();

export function stopFitting() {
  update({ progress: null });
  return fitting();
}

export async function fit() {
  const signal = stopFitting();
  update({ progress: 0, fitProblem: null });
  try {
    await untilRead();
    signal.throwIfAborted();
    // The form's first choices come from the reading, so without one only the user's own method is safe.
    if (state.readProblem && !state.chosen.method)
      return update({ progress: null, readProblem: { ...state.readProblem } });
    await send(signal);
  } catch (problem) {
    if (!wasAborted(problem)) update({ progress: null, fitProblem: problem });
  }
}

async function send(signal) {
  const { path, parts, options } = fitRequest();
  const job = await runJob(path, { parts, options, signal, onProgress: (progress) => update({ progress }) });
  const files = state.files.filter(({ part }) => parts.some(([name]) => name === part));
  state.recipes.set(job.model_id, { files, options, isCut: false });
  update({ progress: null, advice: [] });
  navigate(`?model=${job.model_id}`);
}

export function cancelFit() {
  stopFitting();
  update({ fitProblem: { code: "cancelled", detail: "The fit was cancelled." } });
}

// A fit that is under way would give another model than the form now shows. A change of files stops it too.
watch(["chosen"], stopFitting);
