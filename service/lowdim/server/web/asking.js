// Asks for a model's files again, and checks that they are those that made it.

import { json, wasAborted } from "./api.js";
import { $, button, element, fill, latest, onFiles } from "./dom.js";
import { partsFor, tableOf } from "./draft.js";
import { identify } from "./files.js";
import { note, refusal, showNotes } from "./notes.js";
import { state, update, watch } from "./state.js";
import { count, some, valueInWords } from "./words.js";

const TOLERANCE = 1e-6; // Of the first eigenvalue.
const dialog = $("#files-dialog");
const checking = latest();

export const isAskingForFiles = () => dialog.open;

/** Gives {files, isOther}, or null. They are checked by the model's `options`, if those are known. */
export function askForFiles(kept, options) {
  update({ askedFiles: kept });
  dialog.returnValue = "";
  dialog.showModal();
  $("#use-files").onclick = () => (options ? check(options) : dialog.close("unchecked"));
  return new Promise((resolve) => {
    dialog.onclose = () => {
      checking();
      const files = state.askedFiles.filter(({ part }) => part);
      resolve(dialog.returnValue ? { files, isOther: dialog.returnValue === "other" } : null);
    };
  });
}

/** Sizes and names would not show a changed cell, so the files are fitted as the model was, and nothing is stored. */
async function check(options) {
  const signal = checking();
  const { model, askedFiles } = state;
  const path = `v1/${model.method}`;
  const { name, updatable, ...fitting } = options;
  const anyway = button("Use it anyway", () => dialog.close("other"));
  showNotes("asked", note("info", "Checking that it is the same table…"));
  try {
    const parts = partsFor(path, askedFiles, options);
    const unturned = await beforeRotation(model, signal);
    const trial = await json(path, { parts, options: { ...fitting, store: false }, signal });
    const found = difference(model, unturned, trial);
    if (found) showNotes("asked", note("error", `This is not what the model was made from. ${found}`, anyway));
    else dialog.close("same");
  } catch (problem) {
    if (wasAborted(problem)) return;
    const detail = `It could not be fitted as the model was. ${problem.detail}`;
    const told = problem.status === 422 ? { ...problem, detail } : problem;
    showNotes("asked", refusal(told, { retry: () => check(options), more: [anyway] }));
  }
}

/** The model that a rotated one came from, if it is still stored. Its eigenvalues tell more. */
async function beforeRotation(model, signal) {
  if (model.options.rotation !== "varimax" || !model.parent) return model;
  const parent = await json(`v1/models/${model.parent}`, { signal }).catch(() => null);
  return parent ? beforeRotation(parent, signal) : model;
}

/** The first way in which a trial fit differs from the model, in words. */
function difference(model, unturned, trial) {
  const against = (noun, name) =>
    model[name] !== trial[name] && `It has ${count(trial[name] ?? 0, noun)}, and the model has ${model[name] ?? 0}.`;
  const lacking = (name) => {
    const absent = model.input[name].filter((label) => !trial.input[name].includes(label));
    return absent.length > 0 && `It lacks ${some(absent)}.`;
  };
  return (
    against("sample", "n_samples") ||
    against("feature", "n_features") ||
    lacking("features") ||
    (!hasSameNumbers(unturned, trial) && "Its numbers differ.") ||
    lacking("metadata_columns")
  );
}

/** A rotation shares the variance out anew, and keeps only its sum. */
function hasSameNumbers(model, trial) {
  const numbers = ({ total_variance, eigenvalues }) => {
    const kept = eigenvalues.slice(0, Math.min(model.n_components, trial.n_components));
    return [total_variance, ...(model.options.rotation === "varimax" ? [kept.reduce((sum, one) => sum + one)] : kept)];
  };
  const [ours, theirs] = [model, trial].map(numbers);
  return ours.every((value, at) => Math.abs(value - theirs[at]) <= TOLERANCE * model.eigenvalues[0]);
}

/** A table takes the place of one that came before and does not go with it. */
export async function addAskedFiles(files) {
  const kept = state.askedFiles.map(({ file }) => file).filter((file) => !files.some(({ name }) => name === file.name));
  try {
    const found = await identify([...kept, ...files]);
    const isStray = found.slice(kept.length).every(({ part }) => !part);
    update({ askedFiles: kept.length && isStray ? await identify(files) : found });
  } catch (problem) {
    showNotes("asked", refusal(problem, { retry: () => addAskedFiles(files) }));
  }
}

function showAsked({ askedFiles, model }) {
  checking();
  showNotes("asked");
  const item = (entry) => {
    const remove = () => update({ askedFiles: askedFiles.filter((other) => other !== entry) });
    const part = element("span", { className: "quiet" }, entry.part ? valueInWords("part", entry.part) : "Not used");
    return element(
      "li",
      {},
      element("span", {}, entry.file.name),
      part,
      button("✕", remove, { ariaLabel: `Remove ${entry.file.name}`, className: "plain" }),
    );
  };
  const lacksTree = model.options.metric?.endsWith("unifrac") && !askedFiles.some(({ part }) => part === "tree");
  fill(
    $("#asked-files"),
    ...askedFiles.map(item),
    lacksTree && element("li", { className: "quiet" }, "The tree is needed too."),
  );
  $("#use-files").disabled = !tableOf(askedFiles) || Boolean(lacksTree);
}

watch(["askedFiles"], showAsked);
onFiles($("#files-again"), addAskedFiles);
