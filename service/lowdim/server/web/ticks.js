// A tick for each column and each sample. Of many, a search finds the rest.

import { $, element, fill } from "./dom.js";
import { TYPING_PAUSE, choose } from "./reading.js";
import { state, watch } from "./state.js";

const MOST_SHOWN = 30;

const listed = (name) => state.chosen[name] || [];
const without = (name, label) => listed(name).filter((other) => other !== label);

function tickColumn(label, isOn) {
  const isNamed = listed("features").includes(label) && listed("features").length > 1;
  if (!isOn)
    return {
      features: without("features", label),
      ...(!isNamed && { metadata_columns: [...listed("metadata_columns"), label] }),
    };
  const options = {
    metadata_columns: without("metadata_columns", label),
    exclude_features: without("exclude_features", label),
  };
  const wasOurs = [...listed("metadata_columns"), ...listed("exclude_features")].includes(label);
  if (listed("features").length) return { ...options, features: [...listed("features"), label] };
  const others = state.labels.features.filter((name) => !options.metadata_columns.includes(name));
  return wasOurs ? options : { ...options, features: [...others, label] };
}

const tickSample = (label, isOn) => ({ exclude: isOn ? without("exclude", label) : [...listed("exclude"), label] });

/** `sides` gives the labels that are on and off, and `tick` the options for a change. */
function tickList(container, sides, tick) {
  const search = container.querySelector("input[type=search]");
  let order = []; // A tick stays where it is when its label changes sides.
  const chip = (label, checked) => {
    const onchange = ({ target }) => choose(tick(label, target.checked), TYPING_PAUSE);
    return element(
      "label",
      { className: "check" },
      element("input", { type: "checkbox", value: label, checked, onchange }),
      label,
    );
  };
  const show = () => {
    const [on, off] = (state.labels ? sides(state.labels) : [[], []]).map((labels) => new Set(labels));
    order = [...new Set([...order, ...on, ...off])].filter((label) => on.has(label) || off.has(label));
    const wanted = search.value.trim().toLowerCase();
    const found = order.filter((label) => label.toLowerCase().includes(wanted));
    const shown = new Set([
      ...found.slice(0, MOST_SHOWN),
      ...found.filter((label) => !on.has(label)).slice(0, MOST_SHOWN),
    ]);
    const rest =
      found.length > shown.size &&
      element("span", { className: "quiet" }, `and ${(found.length - shown.size).toLocaleString("en")} more`);
    fill(container.querySelector(".chips"), ...[...shown].map((label) => chip(label, on.has(label))), rest);
    container.hidden = !order.length;
    search.hidden = order.length <= MOST_SHOWN && !wanted;
  };
  search.oninput = show;
  search.onkeydown = (event) => event.key === "Enter" && event.preventDefault();
  watch(["labels"], show);
}

const columns = (labels) =>
  state.preview?.is_distances ? [[], []] : [labels.features, [...labels.set_aside, ...listed("exclude_features")]];

tickList($("#columns"), columns, tickColumn);
tickList($("#samples"), (labels) => [labels.samples, listed("exclude")], tickSample);
