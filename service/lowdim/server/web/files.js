// Taking files. The server says which is the table, the metadata or the tree, and the user may say otherwise.

import { json, wasAborted } from "./api.js";
import { tableOf } from "./draft.js";
import { stopFitting } from "./fit.js";
import { read, stopReading } from "./reading.js";
import { NO_DRAFT, state, update } from "./state.js";

const UNKNOWN = { part: null, sheets: [], layers: [], unused_options: [] };

export async function identify(files, signal) {
  const reply = await json("v1/preview/files", { parts: files.map((file) => ["file", file]), signal });
  return reply.files.map((facts, at) => ({ ...facts, file: files[at] }));
}

/** Begins afresh. Under the name of the present table, a file is its corrected form, and all else is kept. */
export function startWith(files) {
  if (files.some((file) => file.name === tableOf(state.files)?.file.name)) return addFiles(files);
  update(NO_DRAFT);
  return settle([], files);
}

export function startWithStrays() {
  const files = state.strays.map(({ file }) => file);
  update(NO_DRAFT);
  return settle([], files);
}

export function addFiles(files) {
  const isNew = (file) => !state.files.some((entry) => entry.file.name === file.name);
  const earlier = (state.arriving ?? []).filter((file) => !files.some(({ name }) => name === file.name));
  const renewed = state.files.map((entry) => ({
    ...entry,
    file: files.find(({ name }) => name === entry.file.name) ?? entry.file,
  }));
  return settle(renewed, [...earlier, ...files.filter(isNew)]);
}

export function replaceFile(old, file) {
  return settle(state.files.map((entry) => (entry.file === old ? { ...entry, file } : entry)));
}

export function removeFile(old) {
  const files = state.files.filter(({ file }) => file !== old);
  if (files.length || state.arriving) return use(files);
  stopFitting();
  stopReading();
  update(NO_DRAFT);
}

/** Gives a file a part. The file that had it takes this one's, if it had any. */
export function assign(entry, part) {
  const others = state.files.filter((other) => other !== entry);
  const swapped = others.map((other) => (other.part === part ? { ...other, part: entry.part } : other));
  update({
    strays: state.strays.filter((other) => other !== entry),
    ...([part, entry.part].includes("data") && { chosen: {}, labels: null }),
  });
  use([...swapped.filter((other) => other.part), { ...entry, part }]);
}

function use(files) {
  if (state.arriving) return settle(files);
  stopFitting();
  update({ files });
  read();
}

/**
 * Asks what the files are, the old ones too, since the new ones are told by how they go with those.
 * A fit that the user starts meanwhile waits, and goes ahead only if every file finds its part.
 */
async function settle(old, added = state.arriving ?? []) {
  stopFitting();
  const signal = stopReading();
  const all = [...old.map(({ file }) => file), ...added];
  update({ files: old, arriving: added, strays: [], isReading: true, readProblem: null });
  try {
    const entries = withParts(old, await identify(all, signal));
    update({ files: entries.filter(({ part }) => part), arriving: null, strays: entries.filter(({ part }) => !part) });
    if (state.strays.length) stopFitting();
    read();
  } catch (problem) {
    if (wasAborted(problem)) return;
    stopFitting();
    const waiting = added.map((file, at) => ({ ...UNKNOWN, file, part: !tableOf(old) && at === 0 ? "data" : null }));
    update({ files: [...old, ...waiting], arriving: null, readProblem: problem, preview: null, isReading: false });
  }
}

/**
 * Old files keep their parts, unless what was taken for the table turns out to describe a new one.
 * New files join them only if all of them fit, since they may be the files of another study.
 */
function withParts(old, found) {
  const [kept, added] = [found.slice(0, old.length), found.slice(old.length)];
  const wasTable = kept[old.indexOf(tableOf(old))];
  if (!wasTable || (tableOf(added) && wasTable.part) || old.some(({ part }) => !part)) return found;
  const allFit = added.every(({ part }) => part && !old.some((entry) => entry.part === part));
  return [
    ...kept.map((entry, at) => ({ ...entry, part: old[at].part })),
    ...added.map((entry) => (allFit ? entry : { ...entry, part: null })),
  ];
}

export const retryFiles = () => settle(state.files);
