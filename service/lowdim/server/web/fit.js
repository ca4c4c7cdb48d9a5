// The form that takes a table from a file to a stored model.

import { curl, json, request, wasAborted } from "./api.js";
import { $, clearNotes, count, latest, navigate, note, onFile, showCommand } from "./dom.js";
import { exampleFile } from "./example.js";
import { inWords } from "./fixes.js";
import { clearPreview, showPreview } from "./preview.js";

// Which controls cure each problem or warning.
const PLACES = {
  columns: ["constant_features", "label_like_feature"],
  reading: ["invalid_table", "duplicate_labels"],
  method: ["invalid_distances", "looks_like_distances", "negative_eigenvalues", "not_converged"],
  preparing: ["missing_values", "dropped_rows", "dominant_feature", "uneven_totals"],
  table: ["malformed_body", "unsupported_format", "too_large"],
};
const form = $("#fit");
const fields = form.elements;
const [reading, fitting] = [latest(), latest()];
let files = {};
let setAside = new Set();
let fixed = {}; // Options from fixes that the form has no field for.
let suggested = false;

/** The ID of the model that the form last made, and can make again with other options. */
export let lastFitted = null;

/** Offer each metric and step that the API has. */
async function offerChoices() {
  const { parameters } = (await json("openapi.json")).paths["/v1/pcoa"].post;
  for (const { name, schema } of parameters.filter(({ name }) => ["metric", "preprocess"].includes(name))) {
    const offered = ["none", ...[...fields[name].options].map((option) => option.value)];
    const choices = (schema.anyOf?.[0] ?? schema).enum.filter((choice) => !offered.includes(choice));
    fields[name].append(...choices.map((choice) => new Option(choice)));
  }
}
offerChoices().catch((problem) => showProblem(problem, "error"));

export function takeTable(file) {
  form.reset();
  [files, setAside, fixed, suggested, lastFitted] = [{ data: file }, new Set(), {}, false, null];
  $("#file-name").textContent = file.name;
  $("#metadata-name").textContent = "Add a metadata table";
  fields.name.value = file.name.replace(/\.gz$/, "").replace(/\.\w+$/, "");
  $("#chosen").hidden = false;
  return read();
}

export function takeMetadata(file) {
  files.metadata = file;
  $("#metadata-name").textContent = `Metadata: ${file.name}`;
  return read();
}

function body() {
  const parts = new FormData();
  for (const [name, file] of Object.entries(files)) parts.append(name, file);
  return parts;
}

function options(selector) {
  const given = [...form.querySelectorAll(selector)].filter(
    (field) => field.name !== "method" && !field.closest("[data-for][hidden]") && (field.type !== "checkbox" || field.checked),
  );
  return { ...Object.fromEntries(given.map((field) => [field.name, field.value])), ...fixed, metadata_columns: [...setAside] };
}

async function read() {
  clearNotes(form);
  clearPreview("Reading…");
  try {
    const init = { method: "POST", body: body(), query: options("[data-reads]"), signal: reading() };
    const preview = await json("v1/preview", init);
    if (!suggested) suggest(preview);
    showPreview(preview, setAside, tick);
  } catch (problem) {
    if (wasAborted(problem)) return;
    clearPreview("The table could not be read.");
    showProblem(problem, "error");
  }
  refresh();
}

function tick(name, ticked) {
  setAside[ticked ? "delete" : "add"](name);
  if (fixed.features) fixed.features = [...fixed.features.filter((other) => other !== name), ...(ticked ? [name] : [])];
}

/** A first choice of options that suits the table. Each one shows in the form. */
function suggest(preview) {
  suggested = true;
  if (preview.is_distances) [fields.method.value, fields.metric.value] = ["pcoa", "precomputed"];
  fields.scale.checked = !preview.is_distances && preview.n_features <= 50;
  if (preview.incomplete_rows) {
    fields.missing.value = preview.incomplete_rows < preview.n_samples / 5 ? "drop" : "mean";
    note("preparing", "info", `Cells are missing in ${count(preview.incomplete_rows, "row")}.`);
  }
  const suspects = preview.label_like_features;
  if (suspects.length && !fixed.features && suspects.length < preview.n_features - 1 && !preview.is_distances) {
    for (const name of suspects) setAside.add(name);
    note("columns", "info", `Left out for looking like a counter, a time or a year: ${suspects.join(", ")}.`);
  }
}

export function showProblem({ code, detail, fixes = [] }, kind) {
  const place = Object.keys(PLACES).find((name) => PLACES[name].includes(code)) ?? "fit";
  note(place, kind, detail, fixes.map((fix) => ({ label: inWords(fix), apply: () => take(fix) })));
}

function take(fix) {
  for (const [name, value] of Object.entries(fix)) {
    if (name === "metadata_columns") setAside = new Set(value);
    else if (fields[name]) fields[name].value = value;
    else fixed[name] = [value].flat().map(String);
  }
  return read();
}

function refresh() {
  const pcoa = fields.method.value === "pcoa";
  const features = !pcoa || fields.metric.value !== "precomputed";
  const shown = { pcoa, features, clr: fields.preprocess.value === "clr" };
  for (const part of form.querySelectorAll("[data-for]")) part.hidden = !shown[part.dataset.for];
  const parts = Object.entries(files).flatMap(([name, file]) => ["-F", `${name}=@${file.name}`]);
  showCommand($("#fit-curl"), curl(`v1/${fields.method.value}`, options("[name]"), ...parts));
}

async function fit(event) {
  event.preventDefault();
  const signal = fitting();
  const progress = $("#working progress");
  let job;
  clearNotes(form);
  progress.removeAttribute("value");
  [$("#submit").disabled, $("#working").hidden] = [true, false];
  try {
    const init = { method: "POST", body: body(), query: options("[name]"), headers: { Prefer: "respond-async" }, signal };
    job = await json(`v1/${fields.method.value}`, init);
    for (let wait = 30; ["queued", "running"].includes(job.status); wait = Math.min(2 * wait, 400)) {
      await new Promise((resolve) => setTimeout(resolve, wait));
      job = await json(`v1/jobs/${job.id}`, { signal });
      if (job.progress) progress.value = job.progress;
    }
    if (job.status !== "succeeded") throw job.error ?? { detail: "The fit was cancelled." };
    navigate(`?model=${(lastFitted = job.model_id)}`);
  } catch (problem) {
    if (wasAborted(problem) && job) await request(`v1/jobs/${job.id}`, { method: "DELETE" }).catch(() => {});
    showProblem(wasAborted(problem) ? { detail: "The fit was cancelled." } : problem, wasAborted(problem) ? "info" : "error");
  }
  [$("#submit").disabled, $("#working").hidden] = [false, true];
}

form.addEventListener("submit", fit);
form.addEventListener("change", ({ target }) => {
  if (target.name === "metric") fields.scale.checked &&= ["euclidean", "cityblock", "chebyshev"].includes(target.value);
  if (target.name === "samples_in") [setAside, fixed] = [new Set(), {}];
  if (target.matches("[data-reads]")) read();
  else refresh();
});
$("#cancel").onclick = fitting;
$("#example").onclick = () => takeTable(exampleFile());
onFile($("#file"), takeTable);
onFile($("#metadata"), takeMetadata);
