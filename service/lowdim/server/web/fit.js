// The form that takes a table from a file to a stored model.

import { curl, json, request, wasAborted } from "./api.js";
import { $, clearNotes, count, latest, navigate, note, onFile, showCommand } from "./dom.js";
import { exampleFile } from "./example.js";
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
  [files, setAside, suggested, lastFitted] = [{ data: file }, new Set(), false, null];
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
  return { ...Object.fromEntries(given.map((field) => [field.name, field.value])), metadata_columns: [...setAside] };
}

async function read() {
  clearNotes(form);
  clearPreview("Reading…");
  try {
    const init = { method: "POST", body: body(), query: options("[data-reads]"), signal: reading() };
    const preview = await json("v1/preview", init);
    if (!suggested) suggest(preview);
    showPreview(preview, setAside, (name, ticked) => setAside[ticked ? "delete" : "add"](name));
  } catch (problem) {
    if (wasAborted(problem)) return;
    clearPreview("The table could not be read.");
    showProblem(problem, "error");
  }
  refresh();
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
  if (suspects.length && suspects.length < preview.n_features - 1 && !preview.is_distances) {
    for (const name of suspects) setAside.add(name);
    note("columns", "info", `Left out for looking like a counter, a time or a year: ${suspects.join(", ")}.`);
  }
}

export function showProblem({ code, detail, column }, kind) {
  const place = Object.keys(PLACES).find((name) => PLACES[name].includes(code)) ?? "fit";
  const canSetAside = column && detail.includes("metadata_columns");
  const apply = () => setAside.add(column) && read();
  note(place, kind, detail, canSetAside && { label: `Set “${column}” aside`, apply });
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
  if (target.name === "samples_in") setAside.clear();
  if (target.matches("[data-reads]")) read();
  else refresh();
});
$("#cancel").onclick = fitting;
$("#example").onclick = () => takeTable(exampleFile());
onFile($("#file"), takeTable);
onFile($("#metadata"), takeMetadata);
