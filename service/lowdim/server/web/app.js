// Shows the page that the address names, and hands dropped or pasted files to it.

import "./axes.js";
import "./downloads.js";
import "./form.js";
import "./pickers.js";
import "./preview.js";
import "./selection.js";
import "./testing.js";
import "./ticks.js";
import { addAskedFiles, isAskingForFiles } from "./asking.js";
import { $, navigate } from "./dom.js";
import { addFiles } from "./files.js";
import { stopFitting } from "./fit.js";
import { listModels } from "./library.js";
import { closeModel, openModel } from "./model.js";
import { placeRows } from "./placing.js";
import { state, update } from "./state.js";

let nPasted = 0;

function showPage(event) {
  const wanted = new URLSearchParams(location.search);
  const page = wanted.has("model") ? "model" : "fit";
  for (const name of ["fit", "model"]) $(`#${name}`).hidden = name !== page;
  update({ page });
  if (page === "model") {
    stopFitting(); // Or it would later take the place of what the user went to see.
    openModel(wanted);
  } else closeModel();
  if (event) $(`#${page} h1`).focus();
  listModels();
}

function take(files) {
  if (isAskingForFiles()) addAskedFiles(files);
  else if (state.page === "fit") addFiles(files);
  else if (state.model) placeRows(files[0]);
}

function onPaste({ target, clipboardData }) {
  if (target.matches?.("textarea, input:not([type=file], [type=checkbox])")) return;
  const text = clipboardData.getData("text/plain"); // A spreadsheet also offers a picture of its cells.
  const files = text.includes("\n") ? [new File([text], `pasted-${++nPasted}.tsv`)] : [...clipboardData.files];
  if (files.length) take(files);
}

function onDrag(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") take([...event.dataTransfer.files]);
}

function onLink(event) {
  const link = event.target.closest("a.route");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(link.search);
}

addEventListener("popstate", showPage);
addEventListener("click", onLink);
addEventListener("paste", onPaste);
for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, onDrag);
showPage();
