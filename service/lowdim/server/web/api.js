// The public API. Paths are relative, so the page works behind a prefix.

import { pause } from "./dom.js";
import { askForKey } from "./keys.js";
import { state } from "./state.js";

const MOST_REPEATS = 100;

/** Options as pairs of text, without those that are not set. A form has only so many parts, so long lists are joined. */
function pairs(options) {
  return Object.entries(options).flatMap(([name, value]) => {
    const items = [value ?? []].flat().map(String).filter(Boolean);
    if (items.length <= MOST_REPEATS) return items.map((item) => [name, item]);
    const joined = items.filter((item) => !item.includes(",")).join(",");
    return [joined, ...items.filter((item) => item.includes(","))].map((item) => [name, item]);
  });
}

export function address(path, query = {}) {
  return Object.assign(new URL(path, document.baseURI), { search: new URLSearchParams(pairs(query)) });
}

/**
 * A Response that is ok. Otherwise it throws the problem document.
 * With `parts`, which are pairs of a name and a file, it posts a form, and `options` are its fields.
 */
export async function request(path, { query, parts, options = {}, ...init } = {}) {
  if (parts) Object.assign(init, { method: "POST", body: form([...parts, ...pairs(options)]) });
  for (;;) {
    const { key } = state;
    const headers = { ...init.headers, ...(key && { Authorization: `Bearer ${key}` }) };
    const reply = await fetch(address(path, query), { ...init, headers }).catch(() =>
      explainFailure(parts, init.signal),
    );
    if (reply.ok) return reply;
    const problem = await reply.json().catch(() => ({ detail: `The server answered ${reply.status}.` }));
    const hasAnotherKey = reply.status === 401 && (key !== state.key || (await askForKey({ isRefused: Boolean(key) })));
    init.signal?.throwIfAborted();
    if (!hasAnotherKey) throw problem;
  }
}

function form(entries) {
  const body = new FormData();
  for (const [name, value] of entries) body.append(name, value);
  return body;
}

/** A browser refuses to send a file that changed after it was chosen, and fails just as if the network had. */
async function explainFailure(parts = [], signal) {
  signal?.throwIfAborted();
  for (const [, file] of parts) {
    if (await hasChanged(file))
      throw { code: "file_changed", file, detail: `“${file.name}” has changed or moved since you chose it.` };
  }
  throw { code: "unreachable", detail: "The server cannot be reached." };
}

export const hasChanged = (file) =>
  file
    .slice(0, 1)
    .arrayBuffer()
    .then(
      () => false,
      () => true,
    );

export const json = async (path, init) => (await request(path, init)).json();

/** A table's rows as objects, each with its `label`. */
export const records = ({ columns, index, data }) =>
  data.map((row, at) => ({
    ...Object.fromEntries(columns.map((name, place) => [name, row[place]])),
    label: index[at],
  }));

let nFailedLoads = 0;

/** A browser remembers that a module failed to load, so each new try goes by another address. */
export const loadVega = () =>
  import(`./vega.js#${nFailedLoads}`).catch(() => {
    nFailedLoads++;
    throw { code: "unreachable", detail: "The code that draws plots could not be loaded." };
  });

export const wasAborted = (error) => error.name === "AbortError";

/** Runs a request as a job, and gives the job once it has succeeded. An abort cancels it on the server too. */
export async function runJob(path, { signal, onProgress, ...init }) {
  let job = await json(path, { ...init, signal, headers: { Prefer: "respond-async" } });
  try {
    for (let wait = 30; ["queued", "running"].includes(job.status); wait = Math.min(2 * wait, 400)) {
      await pause(wait);
      job = await json(`v1/jobs/${job.id}`, { signal });
      onProgress?.(job.progress);
    }
  } finally {
    if (signal.aborted) request(`v1/jobs/${job.id}`, { method: "DELETE" }).catch(() => {});
  }
  signal.throwIfAborted();
  if (job.status !== "succeeded") throw job.error ?? { detail: "It was cancelled on the server." };
  return job;
}

/** The same request for a shell. The key stays a variable. */
export function curl(path, { query, parts = [], options = {}, output }) {
  const quoted = (word) => (/^[\w@=./:,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const fileName = ({ name }) => (/^\w[\w.-]*$/.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`);
  const words = [
    ...parts.flatMap(([name, file]) => ["-F", `${name}=@${fileName(file)}`]),
    ...pairs(options).flatMap(([name, value]) => ["--form-string", `${name}=${value}`]),
    ...(output ? ["-o", output] : []),
  ];
  const key = state.key ? ['-H "Authorization: Bearer $LOWDIM_KEY"'] : [];
  return ["curl", quoted(address(path, query).href), ...key, ...words.map(quoted)].join(" ");
}
