// Naming, flipping and rotating axes. A model never changes, so each gives a new one.

import { json } from "./api.js";
import { $, fill, navigate } from "./dom.js";
import { refusal, showNotes } from "./notes.js";
import { state, update, watch } from "./state.js";
import { modelPath, searchOf } from "./view.js";

const form = $("#axes");
const { axis, title, kept } = form.elements;

async function derive(options) {
  const { model, view } = state;
  try {
    const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(options) };
    const derived = await json(modelPath("derive"), init);
    if (state.recipes.has(model.id)) state.recipes.set(derived.id, state.recipes.get(model.id));
    const [x, y] = [view.x, view.y].map((name) => derived.components[model.components.indexOf(name)]);
    if (state.model === model) navigate(searchOf(derived.id, { ...view, x, y, components: [] }));
  } catch (problem) {
    update({ deriveProblem: { problem, options } });
  }
}

function show({ model, view }) {
  if (!model) return;
  fill(axis, ...model.components.map((name) => new Option(name, name, false, name === view.x)));
  form.reset();
  kept.placeholder = kept.max = model.n_components;
  $("#rotating").hidden = model.method !== "pca" || model.n_components < 2;
  $("#unrotate").hidden = model.options.rotation !== "varimax";
}

function showProblem({ deriveProblem }) {
  const { problem, options } = deriveProblem ?? {};
  const apply = (fix) => derive({ ...options, ...fix });
  showNotes("axes", problem && refusal(problem, { apply, retry: apply }));
}

watch(["model"], show);
watch(["deriveProblem"], showProblem);
form.onsubmit = (event) => {
  event.preventDefault();
  derive({ names: { [axis.value]: title.value.trim() } });
};
$("#flip").onclick = () => derive({ flip: [axis.value] });
$("#rotate").onclick = () => derive({ rotation: "varimax", n_components: kept.value || null });
$("#unrotate").onclick = () => derive({ rotation: "none" });
