// Shows the view that the address names, and hands dropped or pasted tables to it.

import { $, navigate } from "./dom.js";
import { takeMetadata, takeTable } from "./fit.js";
import { listModels } from "./library.js";
import { closeModel, openModel, placeRows } from "./model.js";

function show(event) {
  const wanted = new URLSearchParams(location.search);
  [$("#fit").hidden, $("#model").hidden] = [wanted.has("model"), !wanted.has("model")];
  document.title = "lowdim";
  if (wanted.has("model")) openModel(wanted);
  else closeModel();
  if (event) $("main > :not([hidden]) h1").focus();
  listModels();
}

/** Of two files, or of one dropped on the metadata button, the one that is named or aimed so is the metadata. */
function take(files, target) {
  if (!$("#model").hidden) return $("#view").hidden || placeRows(files[0]);
  if (target.id === "metadata") return takeMetadata(files[0]);
  const [table, metadata] = /meta|env|map/i.test(files[0].name) && files[1] ? [files[1], files[0]] : files;
  takeTable(table);
  if (metadata) takeMetadata(metadata);
}

addEventListener("popstate", show);
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-route]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(link.search);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop" && event.dataTransfer.files.length) take([...event.dataTransfer.files], event.target);
  });
}
addEventListener("paste", ({ target, clipboardData }) => {
  if (target.matches?.("input:not([type=file], [type=checkbox])")) return;
  const text = clipboardData.getData("text/plain"); // A spreadsheet also offers a picture of its cells.
  const files = text.includes("\n") ? [new File([text], "pasted.tsv")] : [...clipboardData.files];
  if (files.length) take(files, document.body);
});
show();
