// A stored model: its plots, its tables, and new rows placed on it. What is on screen is in the address.

import { curl, json, request, wasAborted } from "./api.js";
import { dark, draw } from "./chart.js";
import { $, clearNotes, count, element, latest, navigate, note, onFile, save, showCommand } from "./dom.js";
import { lastFitted, showProblem } from "./fit.js";
import { inWords } from "./fixes.js";

const PICKERS = {
  biplot: ["x", "y", "group", "ellipses"],
  scatter: ["x", "y", "group", "ellipses"],
  pairs: ["group", "ellipses"],
  scree: [],
  loadings: ["x", "y"],
  outliers: ["group"],
};
const MOST_PLACED = 5000;
const pickers = $("#pickers").elements;
const [opening, drawing] = [latest(), latest()];
let model, plot, placed;

const path = (name) => `v1/models/${model.id}/${name}`;
const query = () => Object.fromEntries(PICKERS[plot].map((name) => [name, pickers[name].value]));
const fill = (select, names) => select.replaceChildren(...names.map((name) => new Option(name || "none", name)));
const complain = (place) => (problem) => wasAborted(problem) || note(place, "error", problem.detail ?? String(problem));

export function closeModel() {
  opening();
  drawing();
}

export async function openModel(wanted) {
  const signal = opening();
  clearNotes($("#model"));
  [$("#view").hidden, $("#model h1").textContent, $("#facts").textContent, placed] = [true, "Model", "", null];
  import("./vega.js");
  try {
    model = await json(`v1/models/${encodeURIComponent(wanted.get("model"))}`, { signal });
    describe();
    await offer(wanted, signal);
    $("#chart").replaceChildren();
    $("#view").hidden = false;
    await redraw();
  } catch (problem) {
    complain("model")(problem);
  }
}

function describe() {
  const explained = model.explained_variance_ratio.slice(0, 2).reduce((sum, share) => sum + share);
  document.title = `${($("#model h1").textContent = model.name || model.id)} · lowdim`;
  $("#facts").textContent = [
    model.method === "pca" ? "PCA" : `PCoA (${model.options.metric})`,
    count(model.n_samples, "sample"),
    model.n_features && count(model.n_features, model.options.scale ? "scaled feature" : "feature"),
    `${(100 * explained).toFixed(1)}% of the variance in ${model.components.slice(0, 2).join(" and ")}`,
    model.id,
  ].filter(Boolean).join(" · ");
  const apply = () => {
    navigate("");
    clearNotes($("#fit"));
    for (const warning of model.warnings) showProblem(warning, "warning");
  };
  for (const { detail } of model.warnings) note("model", "warning", detail, model.id === lastFitted ? [{ label: "Change the options", apply }] : []);
}

/** Fills the controls with what this model can give. */
async function offer(wanted, signal) {
  const { coordinates: rows, loadings } = model.links;
  const [flat, pca] = [model.n_components < 2, model.method === "pca"];
  const able = { biplot: rows && loadings && !flat, scatter: rows, pairs: rows && !flat, scree: true, loadings, outliers: rows && pca };
  const plots = Object.keys(PICKERS).filter((name) => able[name]);
  const tab = (name) => element("button", { type: "button", value: name, onclick: () => redraw(name) }, name[0].toUpperCase() + name.slice(1));
  $("#plots").replaceChildren(...plots.map(tab));
  plot = plots.includes(wanted.get("plot")) ? wanted.get("plot") : plots[0];

  const tables = { coordinates: rows, loadings, "explained-variance": true, features: loadings, outliers: able.outliers, quality: able.outliers };
  fill($("#table"), Object.keys(tables).filter((name) => tables[name]));
  fill(pickers.x, model.components);
  fill(pickers.y, flat ? [""] : model.components);
  const groups = rows ? await metadataColumns(signal) : { names: [] };
  fill(pickers.group, ["", ...groups.names]);
  const usual = { x: model.components[0], y: model.components[1] ?? "", group: groups.likeliest ?? "", ellipses: "" };
  for (const [name, value] of Object.entries(usual)) pickers[name].value = wanted.get(name) ?? value;
}

/** Their names, and the first that puts the rows in a few groups. */
async function metadataColumns(signal) {
  const { columns, data } = await json(path("coordinates"), { query: { sample: 300, metadata_columns: "all" }, signal });
  const names = columns.slice(model.n_components);
  const kinds = (at) => new Set(data.map((row) => row[model.n_components + at])).size;
  return { names, likeliest: names.find((_, at) => kinds(at) > 1 && kinds(at) <= Math.min(12, data.length / 2)) };
}

async function redraw(chosen = plot) {
  plot = chosen;
  const signal = drawing();
  const onPlane = plot === "biplot" || plot === "scatter";
  clearNotes($("#view"));
  history.replaceState(null, "", `?${new URLSearchParams({ model: model.id, plot, ...query() })}`);
  for (const tab of $("#plots").children) tab.ariaPressed = tab.value === plot;
  for (const name of PICKERS.biplot) pickers[name].parentElement.hidden = !PICKERS[plot].includes(name);
  $("#place").hidden = $("#hint").hidden = !onPlane;
  showCommand($("#plot-curl"), curl(path(`plots/${plot}`), { ...query(), format: "png" }, "-o", `${plot}.png`));
  $("#chart").ariaBusy = true;
  try {
    const spec = await json(path(`plots/${plot}`), { query: query(), signal });
    await draw($("#chart"), spec, onPlane && placed ? placedRows() : [], signal);
  } catch (problem) {
    if (wasAborted(problem)) return;
    $("#chart").replaceChildren();
    complain("plot")(problem);
  }
  $("#chart").ariaBusy = false;
}

function placedRows() {
  const { columns, index, data } = placed;
  const [x, y] = [pickers.x, pickers.y].map((picker) => columns.indexOf(picker.value));
  const cut = data.length > MOST_PLACED ? ` The first ${MOST_PLACED.toLocaleString("en")} are drawn.` : "";
  const apply = () => {
    placed = null;
    redraw();
  };
  note("plot", "info", `◇ marks ${count(data.length, "new row")}.${cut}`, [{ label: "Remove", apply }]);
  return data.slice(0, MOST_PLACED).map((row, at) => ({ x: row[x], y: row[y] ?? at, label: index[at] }));
}

export async function placeRows(file, options = {}) {
  const { id } = model;
  try {
    const table = await json(path("transform"), { method: "POST", body: await file.arrayBuffer(), query: options });
    if (model.id !== id) return;
    placed = table;
    await redraw(plot === "biplot" ? plot : "scatter");
  } catch (problem) {
    const retry = (fix) => ({ label: inWords(fix), apply: () => placeRows(file, { ...options, ...fix }) });
    clearNotes($("#view"));
    note("plot", "error", problem.detail, problem.fixes?.map(retry));
  }
}

function download(name, options, file) {
  request(path(name), { query: options }).then(async (reply) => save(await reply.blob(), file), complain("plot"));
}

$("#pickers").addEventListener("change", ({ target }) => {
  const other = { x: pickers.y, y: pickers.x }[target.name];
  if (other?.value === target.value) other.value = model.components.find((name) => name !== target.value);
  redraw();
});
for (const button of document.querySelectorAll("[data-picture]")) {
  const format = button.dataset.picture;
  button.onclick = () => download(`plots/${plot}`, { ...query(), format }, `${plot}.${format}`);
}
$("#download").onclick = () => {
  const name = $("#table").value;
  download(name, { format: "csv", metadata_columns: name === "coordinates" && "all" }, `${name}.csv`);
};
onFile($("#new-rows"), placeRows);
dark.addEventListener("change", () => $("#model").hidden || redraw());
