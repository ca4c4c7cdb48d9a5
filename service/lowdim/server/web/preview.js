// Shows the files, and how the table was read.

import { $, button, element, fill, onFiles, table } from "./dom.js";
import { formValues, partsFor, tableOf } from "./draft.js";
import { exampleFile } from "./example.js";
import { addFiles, assign, removeFile, startWith, startWithStrays } from "./files.js";
import { note, showNotes } from "./notes.js";
import { partsOf } from "./schema.js";
import { state, update, watch } from "./state.js";
import { count, figure, valueInWords } from "./words.js";

function showFiles({ files }) {
  const values = formValues();
  const used = partsFor(`v1/${values.method}`, files, values).map(([part]) => part);
  fill($("#files"), ...files.map((entry) => fileItem(entry, used.includes(entry.part))));
  $("#drop").classList.toggle("filled", files.length > 0);
  $("#choose span").textContent = files.length ? "Choose another table" : "Choose files";
  $("#add").hidden = !files.length;
}

function fileItem(entry, isUsed) {
  const { name } = entry.file;
  const choices = partsOf("v1/preview").map((part) => new Option(valueInWords("part", part), part));
  const select = element(
    "select",
    { ariaLabel: `What ${name} is`, onchange: () => assign(entry, select.value) },
    ...choices,
  );
  select.value = entry.part;
  const idle = !isUsed && entry.part === "tree" && element("span", { className: "quiet" }, " Only UniFrac uses it.");
  const remove = button("✕", () => removeFile(entry.file), { ariaLabel: `Remove ${name}`, className: "plain" });
  return element("li", {}, element("span", {}, element("strong", {}, name), idle), select, remove);
}

function strayNote(entry) {
  const as = (label, part) => button(label, () => assign(entry, part));
  return note(
    "warning",
    `What is “${entry.file.name}” for?`,
    button(state.strays.length > 1 ? "Analyse these instead" : "Analyse it instead", startWithStrays),
    as("It is about the samples", "metadata"),
    as("It is about the features", "feature_metadata"),
    as("It is a tree", "tree"),
    button("Leave it", () => update({ strays: state.strays.filter((other) => other !== entry) })),
  );
}

function factsOf({ input, is_distances, n_samples, n_features }) {
  return [
    is_distances
      ? `Distances between ${count(n_samples, "sample")}`
      : `${count(n_samples, "sample")} · ${count(n_features, "feature")}`,
    input.format.toUpperCase(),
    input.sheet && `sheet “${input.sheet}”`,
    input.id_column && `labels from “${input.id_column}”`,
    input.samples_in === "columns" && "samples in columns",
    input.decimal === "," && "decimal commas",
    input.hidden_rows && `${count(input.hidden_rows, "hidden row")} read too`,
    input.feature_type && `${input.feature_type} only`,
    input.metadata_columns.length && count(state.labels.metadata.length, "metadata column"),
    input.feature_metadata_columns.length &&
      `${count(input.feature_metadata_columns.length, "column")} about the features`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function showHead({ preview }) {
  if (!preview) return fill($("#head"));
  const { columns, index, data } = preview.head;
  const cell = (value, at) =>
    element("span", { className: at < preview.input.features.length ? "" : "aside" }, figure(value, 7));
  fill(
    $("#head"),
    table(
      ["", ...columns.map(cell)],
      data.map((row, at) => [index[at], ...row.map(cell)]),
    ),
  );
}

function showStatus({ preview, isReading, files }) {
  $("#head").ariaBusy = isReading;
  $("#drop").ariaBusy = isReading && !tableOf(files);
  $("#reading").textContent = isReading
    ? "Reading…"
    : preview && state.labels
      ? factsOf(preview)
      : "The table is not read yet.";
}

watch(["files", "chosen", "preview"], showFiles);
watch(["strays"], ({ strays }) => showNotes("files", ...strays.map(strayNote)));
watch(["preview"], showHead);
watch(["preview", "isReading"], showStatus);
onFiles($("#choose input"), startWith);
onFiles($("#add input"), addFiles);
$("#example").onclick = () => startWith([exampleFile()]);
