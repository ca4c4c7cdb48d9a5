// The public API. Paths are relative, so the page works behind a prefix.

import { $ } from "./dom.js";

const KEY = "lowdim-key";
let asking;

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value) url.searchParams.append(name, value);
  }
  return url;
}

/** A Response that is ok. Otherwise it throws the problem document: {code, detail, row, column}. */
export async function request(path, { query, headers, ...init } = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const authorization = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await fetch(address(path, query), { ...init, headers: { ...headers, ...authorization } }).catch(() => {
      throw init.signal?.aborted ? { code: "aborted" } : { detail: "The server cannot be reached." };
    });
    if (reply.ok) return reply;
    const problem = await reply.json().catch(() => ({ detail: `The server answered ${reply.status}.` }));
    const anotherKeyMayDo = reply.status === 401 || (reply.status === 403 && key);
    if (!anotherKeyMayDo) throw problem;
    if (key === sessionStorage.getItem(KEY) && !(await askForKey(key, problem))) throw problem;
  }
}

export const json = async (path, init) => (await request(path, init)).json();

export const wasAborted = (error) => error.code === "aborted" || error.name === "AbortError";

function askForKey(refused, problem) {
  const dialog = $("#key-dialog");
  asking ??= new Promise((resolve) => {
    const reason = problem.status === 403 ? problem.detail : "That key was not accepted.";
    $("#key-reason").textContent = refused ? reason : "It is kept in this tab only.";
    $("#key").value = dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem(KEY, $("#key").value.trim());
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  });
  return asking;
}

/** The same request for a shell. The key stays a variable. */
export function curl(path, query, ...words) {
  const quoted = (word) => (/^[\w@=./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const key = sessionStorage.getItem(KEY) ? ['-H "Authorization: Bearer $LOWDIM_KEY"'] : [];
  return ["curl", quoted(address(path, query).href), ...key, ...words.map(quoted)].join(" ");
}
