// The tabs and fields above a plot. Each option of the plots has a field, shown where the plot takes it.

import { redraw } from "./chart.js";
import { $, $$, button, fill } from "./dom.js";
import { field } from "./fields.js";
import { refusal, showNotes } from "./notes.js";
import { state, watch } from "./state.js";
import { PLOT_OPTIONS, drawsSamples, plotsOf, setView, takes } from "./view.js";
import { capital } from "./words.js";

const SET_OTHERWISE = ["format", "x_range", "y_range"];
const MAIN = $("#pickers").dataset.fields.split(" ");
let fields = new Map();
let fieldsSpace; // The axes on offer are those of this space.

/** The choices that are the model's own, and so are not in the OpenAPI document. */
function ownChoices({ model, columns, view }) {
  const axis =
    view.space === "features"
      ? { choices: model.input.features, blank: "first" }
      : { choices: model.components, usual: "" };
  const column = { choices: columns, blank: "none" };
  return {
    x: axis,
    y: axis,
    group: column,
    symbol: column,
    arrows: { ...column, label: "Metadata as arrows" },
    labels: { choices: ["true", "false", ...columns], blank: "automatic", isFlag: false },
    ellipses: { blank: "none" },
    metadata_columns: { choices: columns, label: "Only these columns" },
    components: { choices: model.components },
    feature_labels: { choices: model.input.feature_metadata_columns, blank: "their own" },
    style: { blank: "automatic" },
  };
}

function makeFields() {
  const own = ownChoices(state);
  const names = new Set(
    [...MAIN, ...PLOT_OPTIONS.keys()].filter((name) => PLOT_OPTIONS.has(name) && !SET_OTHERWISE.includes(name)),
  );
  const options = [...names].map((name) => ({ ...PLOT_OPTIONS.get(name), ...own[name] }));
  const useful = options.filter(({ name }) => own[name]?.choices?.length !== 0);
  const fieldOf = (option) => field(option, (value) => setView({ [option.name]: value }));
  fields = new Map(useful.map((option) => [option.name, fieldOf(option)]));
  fieldsSpace = state.view.space;
  const nodes = (isMain) => [...fields].filter(([name]) => MAIN.includes(name) === isMain).map(([, { node }]) => node);
  fill($("#pickers"), ...nodes(true));
  fill($("#more-pickers"), ...nodes(false));
}

function showModel({ model }) {
  if (!model) return;
  fill($("#plots"), ...plotsOf(model).map((plot) => button(capital(plot), () => setView({ plot }), { value: plot })));
  makeFields();
  showView(state);
}

function isIdle(name, view) {
  if (name === "level") return takes("ellipses") && !view.ellipses;
  if (["x", "y"].includes(name) && takes("components") && view.components?.length) return true;
  return name === "y" && !view.y && view.space !== "features";
}

function showView({ model, view }) {
  if (model && view.space !== fieldsSpace) makeFields();
  for (const tab of $$("#plots button")) tab.ariaPressed = tab.value === view.plot;
  for (const [name, { node, show }] of fields) {
    node.hidden = !takes(name) || isIdle(name, view);
    show(view[name]);
  }
  $("#zooming").hidden = !takes("x_range");
  $("#samples-tools").hidden = !drawsSamples(view.plot);
}

function showProblem({ plotProblem, model }) {
  const reset = button("Reset the plot", () =>
    setView(Object.fromEntries([...PLOT_OPTIONS.keys()].map((name) => [name, ""]))),
  );
  const more = plotProblem?.code === "invalid_option" ? [reset] : [];
  showNotes("plot", model && plotProblem && refusal(plotProblem, { apply: setView, retry: redraw, more }));
}

watch(["model"], showModel);
watch(["view"], showView);
watch(["plotProblem"], showProblem);
