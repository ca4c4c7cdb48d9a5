// Draws the plot, follows its zoom, and tells which point was clicked or tapped.

import { json, loadVega, wasAborted } from "./api.js";
import { $, latest } from "./dom.js";
import { state, update, watch } from "./state.js";
import { plotRequest, searchOf, takes, widthFor } from "./view.js";

const REACH = { mouse: 10, touch: 24 }; // Pixels, from a click to the point that it means.
const dark = matchMedia("(prefers-color-scheme: dark)");
const container = $("#chart");
const drawing = latest();
let drawn;

export async function redraw() {
  const signal = drawing();
  if (!state.model) return clear();
  history.replaceState(null, "", searchOf(state.model.id, state.view));
  container.ariaBusy = true;
  try {
    await Promise.resolve(); // The model's card is shown first, so that its width is known.
    const { path, query, ...rows } = plotRequest();
    const width = query.width || widthFor(container.clientWidth);
    const [spec] = await Promise.all([json(path, { query: { ...query, width }, ...rows, signal }), loadVega()]);
    signal.throwIfAborted();
    await draw(spec, signal);
    update({ plotProblem: null });
  } catch (problem) {
    if (wasAborted(problem)) return;
    clear();
    update({ plotProblem: problem });
  }
  container.ariaBusy = false;
}

function clear() {
  drawn?.finalize();
  container.replaceChildren();
  hideTooltip();
}

async function draw(spec, signal) {
  spec.config.background = "transparent";
  if (dark.matches) darken(spec.config);
  for (const row of spec.datasets?.rows ?? []) row.isNew = false;
  for (const row of spec.datasets?.new ?? []) row.isNew = true;
  const canvas = document.createElement("div");
  // `ast` interprets expressions, so the page's policy need not allow eval.
  const made = await vegaEmbed(canvas, spec, {
    actions: false,
    ast: true,
    renderer: "svg",
    tooltip: { theme: dark.matches ? "dark" : "light" },
  });
  if (signal.aborted) made.finalize();
  signal.throwIfAborted();
  clear();
  container.append(canvas);
  drawn = made;
  if (takes("x_range")) made.view.addSignalListener("zoom", followZoom);
  markSelected(state);
}

function darken(config) {
  const ink = "#e4e8ee";
  Object.assign(config.axis, { gridColor: "#2a323d", labelColor: ink, titleColor: ink });
  Object.assign(config.legend, { labelColor: ink, titleColor: ink });
  config.style.halo.stroke = "#1b212a";
  config.title.subtitleColor = "#9aa5b4";
  for (const part of [config.text, config.rule, config.point, config.title]) part.color = ink;
}

const rangesOf = (ofAxis) => ({ x_range: ofAxis("x").join(), y_range: ofAxis("y").join() });

function followZoom(_, { x, y }) {
  if (x && y) update({ zoom: rangesOf((axis) => ({ x, y })[axis]) });
}

function zoomBy(factor) {
  const scaled = ([low, high]) => [-1, 1].map((side) => (low + high + (side * (high - low)) / factor) / 2);
  update({ zoom: factor ? rangesOf((axis) => scaled(drawn.view.scale(axis).domain())) : null });
  redraw();
}

/** The marks that stand for samples. Vega keeps each one's item on its node. */
const points = () =>
  [...container.querySelectorAll(".mark-symbol.role-mark path")].filter(
    (node) => "isNew" in (node.__data__?.datum ?? {}),
  );

export const samplesDrawn = () => points().map(sampleOf);

function sampleOf({ __data__: { datum, tooltip } }) {
  return { label: datum.label, isNew: datum.isNew, tooltip };
}

export const isSame = (one) => (other) => one.label === other.label && one.isNew === other.isNew;

function markSelected({ selected }) {
  for (const node of points()) node.toggleAttribute("data-selected", selected.some(isSame(sampleOf(node))));
}

function nearest({ clientX, clientY }, reach) {
  let best = null;
  for (const node of points()) {
    const box = node.getBoundingClientRect();
    const distance = Math.hypot(box.x + box.width / 2 - clientX, box.y + box.height / 2 - clientY);
    if (distance <= reach) [best, reach] = [node, distance];
  }
  return best;
}

const hideTooltip = () => $("#vg-tooltip-element")?.classList.remove("visible");

/** A finger cannot hover, so a tap shows the tooltip too. A drag is no click. */
function onClick(event, down) {
  if (!drawn || Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 8) return;
  const point = nearest(event, REACH[down.pointerType] ?? REACH.touch);
  const item = (point ?? event.target).__data__;
  if (down.pointerType !== "mouse") drawn.view.tooltip()(drawn.view._handler, event, item, item?.tooltip);
  if (!point) return;
  const others = state.selected.filter((other) => !isSame(sampleOf(point))(other));
  update({ selected: others.length < state.selected.length ? others : [...others, sampleOf(point)] });
}

container.onpointerdown = (down) => (container.onclick = (event) => onClick(event, down));
container.ondblclick = () => state.zoom && zoomBy(null);
$("#zoom-in").onclick = () => zoomBy(1.5);
$("#zoom-out").onclick = () => zoomBy(1 / 1.5);
$("#zoom-reset").onclick = () => zoomBy(null);
addEventListener("scroll", hideTooltip);
dark.addEventListener("change", redraw);
matchMedia("(orientation: portrait)").addEventListener("change", redraw);
watch(["model", "view", "placed"], redraw);
watch(["selected"], markSelected);
