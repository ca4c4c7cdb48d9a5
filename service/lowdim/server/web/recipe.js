// The files and options that made a model, for a refit or a test. The server keeps no file, so it may be asked for.

import { hasChanged } from "./api.js";
import { askForFiles } from "./asking.js";
import { navigate } from "./dom.js";
import { asChosen } from "./draft.js";
import { fit } from "./fit.js";
import { read } from "./reading.js";
import { takenBy } from "./schema.js";
import { NO_DRAFT, state, update } from "./state.js";

export const MOST_IN_SUMMARY = 50; // A model's summary cuts each list of labels to so many.

/** The open model's {files, options, isCut, isOther}, or null if the user will not give the files. */
export async function recipe() {
  const { model } = state;
  const { files = [], options = storedOptions(model), isCut = hasCutLists(model) } = state.recipes.get(model.id) ?? {};
  const changed = await Promise.all(files.map(({ file }) => hasChanged(file)));
  if (files.length > 0 && !changed.includes(true)) return state.recipes.get(model.id);
  const kept = files.filter((_, at) => !changed[at]);
  const given = await askForFiles(kept, isCut ? null : options);
  if (given) state.recipes.set(model.id, { ...given, options, isCut });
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

/** Fits again with the fix of one of the model's warnings. */
export async function refitWith(fix) {
  if (await reopenForm(() => asChosen(fix))) await fit();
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
