// Shows how a table was read: its first rows, and a tick for each column.

import { $, count, element } from "./dom.js";

export function showPreview(preview, setAside, onTick) {
  const { input, head } = preview;
  const facts = preview.is_distances
    ? [`Distances between ${count(preview.n_samples, "sample")}`]
    : [count(preview.n_samples, "sample"), count(preview.n_features, "number column")];
  facts.push(input.format.toUpperCase());
  if (input.id_column) facts.push(`labels from “${input.id_column}”`);
  if (input.samples_in === "columns") facts.push("samples in columns");
  if (input.decimal === ",") facts.push("decimal commas");
  $("#reading").textContent = facts.join(" · ");

  const cell = (tag) => (value, at) => {
    const text = typeof value === "number" ? String(+value.toPrecision(7)) : String(value ?? "–");
    return element(tag, { className: at < input.features.length ? "" : "aside" }, text);
  };
  const rows = head.data.map((row, at) => element("tr", {}, element("th", {}, head.index[at]), ...row.map(cell("td"))));
  const names = element("tr", {}, element("th"), ...head.columns.map(cell("th")));
  $("#head").replaceChildren(element("table", {}, names, ...rows));

  const tick = (name) => {
    const box = element("input", { type: "checkbox", checked: !setAside.has(name) });
    box.onchange = () => onTick(name, box.checked);
    return element("label", { className: "check" }, box, name);
  };
  const unlisted = preview.n_features - input.features.length;
  const rest = unlisted ? [element("span", { className: "quiet" }, `and ${unlisted.toLocaleString("en")} more`)] : [];
  $("#columns .chips").replaceChildren(...[...new Set([...input.features, ...setAside])].map(tick), ...rest);
  $("#columns").hidden = preview.is_distances;
}

export function clearPreview(text) {
  $("#reading").textContent = text;
  $("#head").replaceChildren();
  $("#columns").hidden = true;
}
