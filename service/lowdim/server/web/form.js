// The form's fields, its messages and its curl command. Each option of a fit has a field.

import { curl } from "./api.js";
import { $, $$, button, chooseFiles, showCommand } from "./dom.js";
import { FIT_OPTIONS, applies, asChosen, fitRequest, formValues, tableOf } from "./draft.js";
import { field } from "./fields.js";
import { replaceFile, retryFiles } from "./files.js";
import { cancelFit, fit } from "./fit.js";
import { note, refusal, showNotes, warningNote } from "./notes.js";
import { choose, setField } from "./reading.js";
import { namedIn, optionsOf } from "./schema.js";
import { state, watch } from "./state.js";
import { count, labelOf } from "./words.js";

const METHOD = { name: "method", choices: ["pca", "pcoa"], usual: "pca" };
const ADJUSTED = {
  spectrum: { blank: "automatic" },
  top_features: { blank: "all" },
  pivot: { blank: "sample, feature, value" },
  id_column: { blank: "as found" },
  delimiter: { choices: FIT_OPTIONS.get("delimiter").choices.filter((choice) => /^\w+$|\|/.test(choice)) },
};
const fields = new Map();

/** An option that the page has no place for goes with the others of its kind. */
function placeOf({ name, step }) {
  const named = $$("#fit [data-fields]").find((place) => place.dataset.fields.split(" ").includes(name));
  return named ?? $(step ? "#step-fields" : optionsOf("v1/preview").has(name) ? "#more-reading" : "#more-fitting");
}

function addField(option) {
  const made = field({ ...option, ...ADJUSTED[option.name] }, (value) => setField(option.name, value));
  const old = fields.get(option.name);
  if (old) old.node.replaceWith(made.node);
  else placeOf(option).append(made.node);
  fields.set(option.name, made);
}

function offerSheets({ files }) {
  addField({ ...FIT_OPTIONS.get("sheet"), choices: tableOf(files)?.sheets });
  addField({ ...FIT_OPTIONS.get("layer"), choices: tableOf(files)?.layers });
}

function showFields({ files, preview }) {
  $("#chosen").hidden = !files.length;
  const values = formValues();
  const shown = { ...values, sheet: values.sheet || preview?.input.sheet };
  for (const [name, { node, show }] of fields) {
    node.hidden = name !== "method" && !applies(name, values);
    show(shown[name]);
  }
  fields.get("n_components").control.placeholder = values.method === "pca" ? "up to 10, or parallel" : "up to 10";
  const { path, ...sent } = fitRequest();
  showCommand($("#fit-curl"), curl(path, sent));
}

function showProgress({ progress }) {
  $("#working").hidden = progress === null;
  if (progress) $("#working progress").value = progress;
  else $("#working progress").removeAttribute("value");
}

function reveal(name) {
  const { node, control } = fields.get(name);
  if (node.hidden) choose(name === "metric" ? { method: "pcoa" } : { method: "pcoa", metric: "precomputed" });
  node.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** Buttons that lead to the field of each option that a message names, and that its fixes do not set. */
function fieldButtons({ detail = "", fixes }) {
  const isReachable = (name) => !fields.get(name).node.hidden || ["metric", "similarity", "triangle"].includes(name);
  const names = namedIn(detail, FIT_OPTIONS).filter((name) => isReachable(name) && !fixes?.some((fix) => name in fix));
  return names.map((name) => button(`${labelOf(name)}…`, () => reveal(name), { className: "link" }));
}

function fileButton(file) {
  return button(`Choose “${file.name}” again`, () => chooseFiles(([again]) => replaceFile(file, again)));
}

/** A fault in one sample, such as a blank one, goes away with it. A fault in distances lies between samples. */
function withLeavingOut(problem) {
  const { code, row, fixes = [] } = problem;
  if (code === "invalid_distances" || fixes.some((fix) => fix.exclude) || !state.labels?.samples.includes(row))
    return problem;
  return { ...problem, fixes: [...fixes, { exclude: [...(state.chosen.exclude || []), row] }] };
}

function problemNote(problem, retry, afterFix) {
  if (problem.code === "cancelled") return note("info", problem.detail);
  if (problem.code === "file_changed")
    return note("error", `${problem.detail} Your options are kept.`, fileButton(problem.file));
  const apply = (fix) => {
    choose(asChosen(fix));
    afterFix?.();
  };
  const offered = withLeavingOut(problem);
  return refusal(offered, { sent: state.chosen, apply, retry, more: fieldButtons(offered) });
}

const isTaken = (fix) => Object.entries(fix).every(([name, value]) => String(state.chosen[name]) === String(value));

/** The warnings of the table as it is now read, and those of the model being fitted again that still stand. */
function showFindings({ preview, advice, chosen }) {
  const current = preview?.warnings ?? [];
  const older = advice.filter(({ code, fixes }) => !fixes?.some(isTaken) && !current.some((one) => one.code === code));
  const apply = (fix) => choose(asChosen(fix));
  showNotes(
    "findings",
    ...[...current, ...older].map((one) => warningNote(one, { sent: chosen, apply, more: fieldButtons(one) })),
    preview?.incomplete_rows && note("info", `Cells are missing in ${count(preview.incomplete_rows, "row")}.`),
  );
}

const placed = $$("#fit [data-fields]").flatMap((place) => place.dataset.fields.split(" "));
for (const name of new Set([...placed, ...FIT_OPTIONS.keys()])) addField(FIT_OPTIONS.get(name) ?? METHOD);
watch(["files"], offerSheets);
watch(["files", "chosen", "preview", "key"], showFields);
watch(["preview", "advice", "chosen"], showFindings);
watch(["progress"], showProgress);
watch(["readProblem"], ({ readProblem }) => showNotes("reading", readProblem && problemNote(readProblem, retryFiles)));
watch(["fitProblem"], ({ fitProblem }) => showNotes("fit", fitProblem && problemNote(fitProblem, fit, fit)));
$("#cancel").onclick = cancelFit;
$("#fit").onsubmit = (event) => {
  event.preventDefault();
  fit();
};
