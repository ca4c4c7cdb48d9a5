// Which plot of a model is shown, and the request that draws it. The address holds it, so a link shows the same.

import { PLOTS, optionsOf } from "./schema.js";
import { state, update } from "./state.js";

export const PLOT_OPTIONS = optionsOf("v1/models/{model}/plots/{kind}", "get");
const FIRST = ["biplot", "scatter", "pairs", "scree"];
const NARROW = 640;

export const modelPath = (route, model = state.model) => `v1/models/${model.id}/${route}`;

export const takes = (name, kind = state.view.plot) => Boolean(PLOTS.get(kind)?.includes(name));

/** Placed rows go on the plots that draw samples, which are those that colour them. */
export const drawsSamples = (kind) => takes("group", kind);

export function plotsOf({ links, n_components }) {
  const hasPlane = n_components > 1;
  const isAble = new Map(
    Object.entries({
      biplot: links.coordinates && links.loadings && hasPlane,
      scatter: links.coordinates,
      pairs: links.coordinates && hasPlane,
      loadings: links.loadings,
      circle: links.loadings && hasPlane,
      associations: links.associations,
      outliers: links.coordinates && links.outliers,
    }),
  );
  return [...new Set([...FIRST, ...PLOTS.keys()])].filter((kind) => !isAble.has(kind) || isAble.get(kind));
}

/** What an address asks for, with whatever it leaves open filled in. */
export function viewFrom(wanted, model, categories) {
  const given = [...PLOT_OPTIONS.values()].filter(({ name }) => wanted.has(name));
  const view = Object.fromEntries(
    given.map(({ name, isList }) => [name, isList ? wanted.getAll(name) : wanted.get(name)]),
  );
  const plots = plotsOf(model);
  view.plot = plots.includes(wanted.get("plot")) ? wanted.get("plot") : plots[0];
  view.group ??= categories[0];
  return withAxes(view, model.components);
}

/** Both axes are components of the model, and they differ. */
function withAxes(view, components) {
  if (view.space === "features") return view;
  const [x, y] = [view.x, view.y].map((name) => (components.includes(name) ? name : undefined));
  const across = x ?? components.find((name) => name !== y) ?? y;
  return { ...view, x: across, y: y && y !== across ? y : components.find((name) => name !== across) };
}

export function setView(changes) {
  const { view, model } = state;
  const swapped =
    changes.x && changes.x === view.y ? { y: view.x } : changes.y && changes.y === view.x ? { x: view.y } : {};
  const cleared = "space" in changes ? { x: "", y: "" } : {};
  if (view.space === "features" && changes.plot && !takes("space", changes.plot)) cleared.space = "";
  if (changes.plot && changes.plot !== view.plot) cleared.top = ""; // These two mean something else in another kind.
  if (changes.plot && takes("ellipses", changes.plot) !== takes("ellipses")) cleared.level = "";
  const movesFrame = ["plot", "x", "y", "space"].some((name) => name in changes);
  update({
    view: withAxes({ ...view, ...swapped, ...cleared, ...changes }, model.components),
    ...(movesFrame && { zoom: null }),
  });
}

export function searchOf(id, view) {
  const isKept = ([name, value]) => value || (name === "group" && value === ""); // No colour is a choice too.
  const pairs = Object.entries({ model: id, ...view }).flatMap(([name, value]) =>
    [value].flat().map((item) => [name, item]),
  );
  return `?${new URLSearchParams(pairs.filter(isKept))}`;
}

/** The request for the plot as it is on the screen, with its zoom and its placed rows. */
export function plotRequest({ view, zoom, placed } = state) {
  const query = Object.fromEntries(Object.entries({ ...view, ...zoom }).filter(([name]) => takes(name)));
  if (query.components?.length) query.x = query.y = "";
  if (takes("ellipses") && !query.ellipses) query.level = "";
  const rows = placed && drawsSamples(view.plot) && { parts: [["data", placed.file]], options: placed.options };
  return { path: modelPath(`plots/${view.plot}`), query, ...rows };
}

/** On a narrow screen, the server lays the plot out for the room that there is. */
export const widthFor = (room) => (room < NARROW ? Math.max(120, room - 90) : "");
