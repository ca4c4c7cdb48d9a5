// The list of stored models.

import { json, request, wasAborted } from "./api.js";
import { $, button, element, fill, latest, navigate } from "./dom.js";
import { refusal } from "./notes.js";
import { state, update, watch } from "./state.js";
import { count, some, titleOf, valueInWords } from "./words.js";

const PAGE_SIZE = 15;
const listing = latest();

const change = (changes) => update({ library: { ...state.library, problem: null, failedId: null, ...changes } });

/** Lists at least so many models. By default that is as many as there are on the screen, so the list never folds. */
export async function listModels(length = state.library.models?.length) {
  const signal = listing();
  const query = { search: $("#search").value.trim(), page_size: PAGE_SIZE };
  const models = [];
  try {
    do {
      const page = await json("v1/models", { query, signal });
      models.push(...page.models);
      query.page_token = page.next_page_token;
    } while (query.page_token && models.length < length);
    change({ models, next: query.page_token });
  } catch (problem) {
    if (!wasAborted(problem)) change({ problem });
  }
}

async function remove(model) {
  const aliases = model.aliases.length ? ` Programs that call it as ${some(model.aliases)} will stop working.` : "";
  if (!confirm(`Delete “${titleOf(model)}”?${aliases} This cannot be undone.`)) return;
  try {
    for (const alias of model.aliases) await removeAlias(alias, model.id);
    await request(`v1/models/${model.id}`, { method: "DELETE" });
  } catch (problem) {
    return change({ problem, failedId: model.id });
  }
  const at = state.library.models.findIndex(({ id }) => id === model.id);
  change({ models: state.library.models.filter(({ id }) => id !== model.id) });
  if (model.id === state.model?.id) navigate("");
  ($("#models").children[Math.min(at, state.library.models.length - 1)]?.querySelector("a") ?? $("#search")).focus();
}

/** An alias that has moved to another model since the list was made is left alone. */
async function removeAlias(alias, id) {
  const reply = await request(`v1/aliases/${alias}`);
  if ((await reply.json()).model_id !== id) return;
  await request(`v1/aliases/${alias}`, { method: "DELETE", headers: { "If-Match": reply.headers.get("ETag") } });
}

function item(model) {
  const { problem, failedId } = state.library;
  const day = new Date(model.created_at).toLocaleString(undefined, {
    day: "numeric",
    month: "short",
    hour: "numeric",
    minute: "numeric",
  });
  const facts = element(
    "span",
    { className: "quiet" },
    `${valueInWords("method", model.method)} · ${count(model.n_samples, "sample")} · ${day}`,
  );
  const link = element(
    "a",
    { href: `?model=${model.id}`, className: "route" },
    element("span", {}, titleOf(model)),
    facts,
  );
  if (model.id === state.model?.id) link.ariaCurrent = "page";
  const deleting = button("✕", () => remove(model), {
    ariaLabel: `Delete ${titleOf(model)}`,
    name: model.id,
    className: "plain",
  });
  const failure = problem && failedId === model.id && element("div", { role: "alert" }, refusal(problem));
  return element("li", {}, link, deleting, failure);
}

function show({ library: { models, next, problem, failedId } }) {
  const nothing =
    models?.length === 0 &&
    element("li", { className: "quiet" }, $("#search").value ? "No model matches." : "None yet.");
  fill($("#models"), ...(models ?? []).map(item), nothing);
  fill($("[data-notes=library]"), problem && !failedId && refusal(problem, { retry: listModels }));
  $("#more").hidden = !next;
}

async function showMore() {
  const { length } = state.library.models;
  await listModels(length + PAGE_SIZE);
  $("#models").children[length]?.querySelector("a").focus();
}

watch(["library", "model"], show);
watch(["key"], () => listModels());
$("#search").oninput = () => listModels(0);
$("#more").onclick = showMore;
