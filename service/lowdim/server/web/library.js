// The list of stored models.

import { json, request, wasAborted } from "./api.js";
import { $, clearNotes, count, element, latest, navigate, note } from "./dom.js";

const listing = latest();
const openId = () => new URLSearchParams(location.search).get("model");

export async function listModels(token) {
  clearNotes($("aside"));
  try {
    const query = { search: $("#search").value.trim(), page_size: 15, page_token: token };
    const page = await json("v1/models", { query, signal: listing() });
    const nothing = element("li", { className: "quiet" }, query.search ? "No model matches." : "None yet.");
    $("#models")[token ? "append" : "replaceChildren"](...(page.models.length ? page.models.map(item) : [nothing]));
    $("#more").hidden = !page.next_page_token;
    $("#more").onclick = () => listModels(page.next_page_token);
  } catch (problem) {
    if (!wasAborted(problem)) note("library", "error", problem.detail);
  }
}

function item(model) {
  const title = model.name || model.aliases[0] || model.id;
  const day = new Date(model.created_at).toLocaleDateString(undefined, { day: "numeric", month: "short" });
  const facts = `${model.method === "pca" ? "PCA" : "PCoA"} · ${count(model.n_samples, "sample")} · ${day}`;
  const link = element("a", { href: `?model=${model.id}` }, element("span", {}, title), element("span", { className: "quiet" }, facts));
  link.dataset.route = "";
  if (model.id === openId()) link.ariaCurrent = "page";
  const button = element("button", { type: "button", ariaLabel: `Delete ${title}`, onclick: () => remove(model, title) }, "✕");
  return element("li", {}, link, button);
}

async function remove(model, title) {
  if (!confirm(`Delete “${title}”? This cannot be undone.`)) return;
  try {
    await request(`v1/models/${model.id}`, { method: "DELETE" });
    await (model.id === openId() ? navigate("") : listModels());
  } catch (problem) {
    note("library", "error", problem.detail);
  }
}

$("#search").addEventListener("input", () => listModels());
