// The files and options that made a model, for a refit or a test. The server keeps no file, so it may be asked for.

import { hasChanged } from "./api.js";
import { $, button, element, fill, navigate, onFiles } from "./dom.js";
import { tableOf } from "./draft.js";
import { identify } from "./files.js";
import { fit } from "./fit.js";
import { refusal, showNotes } from "./notes.js";
import { read } from "./reading.js";
import { takenBy } from "./schema.js";
import { NO_DRAFT, state, update, watch } from "./state.js";
import { valueInWords } from "./words.js";

const MOST_IN_SUMMARY = 50;
const dialog = $("#files-dialog");

/** The open model's {files, options}, or null if the user will not give the files. */
export async function recipe() {
  const { model } = state;
  const { files = [], options = storedOptions(model), isCut = hasCutLists(model) } = state.recipes.get(model.id) ?? {};
  const changed = await Promise.all(files.map(({ file }) => hasChanged(file)));
  const isWhole = files.length > 0 && !changed.includes(true);
  const given = isWhole ? files : await askForFiles(files.filter((_, at) => !changed[at]));
  if (given) state.recipes.set(model.id, { files: given, options, isCut });
  return given && state.recipes.get(model.id);
}

export function forgetFiles() {
  state.recipes.set(state.model.id, { ...state.recipes.get(state.model.id), files: [] });
}

function storedOptions({ method, options, name }) {
  const { n_components, min_variance, preprocess } = options;
  const counted = { n_components: min_variance ? "" : n_components, spectrum: "", align_to: "" };
  return takenBy(`v1/${method}`, {
    ...options,
    ...counted,
    name,
    preprocess: preprocess === "none" ? [] : preprocess.split(","),
  });
}

const hasCutLists = ({ options }) =>
  Object.values(options).some((value) => Array.isArray(value) && value.length >= MOST_IN_SUMMARY);

/** Puts the model's files and options in the form. Tells whether they are surely all there. */
export async function reopenForm(changes = () => ({})) {
  const { model } = state;
  const { files, options, isCut } = (await recipe()) ?? {};
  if (!files) return false;
  const unsuggested = { method: model.method, metric: model.options.metric, scale: false, missing: "error" };
  const cut = {
    detail: `A model keeps only ${MOST_IN_SUMMARY} labels of a list. Check the columns and samples, and then fit.`,
  };
  const chosen = { ...unsuggested, ...options, alias: "", move_alias: "", align_to: "", ...changes(options) };
  update({ ...NO_DRAFT, files, chosen, advice: [...model.warnings, ...(isCut ? [cut] : [])] });
  navigate("");
  read();
  return !isCut;
}

/** The new model follows the old one's signs, so that the picture does not turn over. */
export async function refitWithout(labels) {
  const { id, n_samples } = state.model;
  const changes = ({ exclude = [], n_components }) => ({
    exclude: [...exclude, ...labels],
    align_to: id,
    ...(n_components >= n_samples - labels.length && { n_components: "" }), // There are no longer so many.
  });
  if (await reopenForm(changes)) await fit();
}

export const isAskingForFiles = () => dialog.open;

function askForFiles(kept) {
  update({ askedFiles: kept });
  showNotes("asked");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise(
    (resolve) =>
      (dialog.onclose = () => resolve(dialog.returnValue ? state.askedFiles.filter(({ part }) => part) : null)),
  );
}

export async function addAskedFiles(files) {
  const kept = state.askedFiles.map(({ file }) => file).filter((file) => !files.some(({ name }) => name === file.name));
  try {
    update({ askedFiles: await identify([...kept, ...files]) });
    showNotes("asked");
  } catch (problem) {
    showNotes("asked", refusal(problem));
  }
}

function showAsked({ askedFiles, model }) {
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
