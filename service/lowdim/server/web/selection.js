// The samples that were picked from a plot: what they are, why any is an outlier, and a refit without them.

import { isSame, samplesDrawn } from "./chart.js";
import { $, button, element, fill, quiet } from "./dom.js";
import { refitWithout } from "./recipe.js";
import { state, update, watch } from "./state.js";
import { verdictInWords } from "./verdicts.js";
import { count } from "./words.js";

const MOST_SUGGESTED = 500;
const finder = $("#find");

function item(sample) {
  const { label, isNew, tooltip } = sample;
  const verdict = isNew ? state.newVerdicts?.find((row) => row.label === label) : state.verdicts?.get(label);
  const facts = Object.entries(tooltip ?? {})
    .filter(([, value]) => value !== label)
    .map((pair) => pair.join(" "));
  const drop = () => update({ selected: state.selected.filter((other) => other !== sample) });
  return element(
    "li",
    {},
    element(
      "div",
      {},
      element("strong", {}, isNew ? `${label} (new)` : label),
      quiet(facts.join(" · ")),
      verdict && element("p", {}, verdictInWords(verdict)),
    ),
    button("✕", drop, { ariaLabel: `Unselect ${label}`, className: "plain" }),
  );
}

function show({ selected }) {
  const labels = selected.filter(({ isNew }) => !isNew).map(({ label }) => label);
  fill($("#selected"), ...selected.map(item));
  fill(
    $("#selection-actions"),
    labels.length && button(`Leave out ${count(labels.length, "sample")} and refit`, () => refitWithout(labels)),
    selected.length > 1 && button("Unselect all", () => update({ selected: [] })),
  );
}

/** The way to a point without a pointer. */
function suggest() {
  const wanted = finder.elements.label.value.toLowerCase();
  const labels = new Set(
    samplesDrawn()
      .map(({ label }) => label)
      .filter((label) => label.toLowerCase().includes(wanted)),
  );
  finder.elements.label.setCustomValidity("");
  fill($("#sample-names"), ...[...labels].slice(0, MOST_SUGGESTED).map((label) => new Option(label)));
}

function find(event) {
  event.preventDefault();
  const input = finder.elements.label;
  const found = samplesDrawn().find(({ label }) => label === input.value);
  input.setCustomValidity(found ? "" : "No point of this plot has that name.");
  if (!input.reportValidity()) return;
  if (!state.selected.some(isSame(found))) update({ selected: [...state.selected, found] });
  input.value = "";
}

watch(["selected", "verdicts", "newVerdicts"], show);
finder.oninput = finder.elements.label.onfocus = suggest;
finder.onsubmit = find;
