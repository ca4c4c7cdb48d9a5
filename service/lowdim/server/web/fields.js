// A control for an option, as the API describes it. Each has a `node`, and `show` to give it a value.

import { button, element, fill } from "./dom.js";
import { labelOf, valueInWords } from "./words.js";

/** `set` is given each new value. An option may have a `label`, and `blank`, which says what leaving it unset means. */
export function field(option, set) {
  const { node, control, show } = kindOf(option)(option, set);
  Object.assign(control, { name: option.name, title: option.description ?? "" });
  return { node, control, show };
}

function kindOf({ isList, isFlag, isNumber, choices, usual }) {
  if (isList) return choices?.length ? chain : lines;
  if (isFlag && usual) return checkbox;
  return isFlag || (choices?.length && !isNumber) ? select : input;
}

const labelled = (option, ...controls) =>
  element("label", {}, element("span", {}, option.label ?? labelOf(option.name)), ...controls);

function checkbox({ name, usual }, set) {
  const control = element("input", { type: "checkbox", onchange: () => set(control.checked) });
  const show = (value) => (control.checked = String(value ?? usual) === "true");
  return { node: element("label", { className: "check" }, control, labelOf(name)), control, show };
}

function select(option, set) {
  const { name, usual, blank = "as found" } = option;
  const control = element("select", { onchange: () => set(control.value) });
  const choices = option.isFlag ? ["true", "false"] : option.choices;
  if (usual === undefined) control.add(new Option(blank, ""));
  for (const choice of choices) control.add(new Option(valueInWords(name, choice), choice));
  const show = (value) => {
    const text = String(value ?? "") || (usual ?? "");
    if (text && !choices.includes(text) && control.value !== text) control.add(new Option(text)); // From a fix or a link.
    control.value = text;
  };
  return { node: labelled(option, control), control, show };
}

function input(option, set) {
  const control = element("input", { placeholder: option.blank ?? option.usual ?? "", autocomplete: "off" });
  control.oninput = () => set(control.value.trim());
  control.className = option.isNumber && !option.choices.length ? "short" : "";
  const words = (option.choices ?? []).map((choice) => new Option(valueInWords(option.name, choice), choice));
  const list = words.length && element("datalist", { id: `${option.name}-choices` }, ...words);
  if (list) control.setAttribute("list", list.id);
  const show = (value) => {
    if (control.value.trim() !== String(value ?? "")) control.value = value ?? "";
  };
  return { node: labelled(option, control, list), control, show };
}

/** A list of labels has one on each line, since a label may hold a comma. */
function lines(option, set) {
  const control = element("textarea", { rows: 1, placeholder: option.blank ?? "one on each line" });
  const items = () =>
    control.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  control.oninput = () => set(items());
  const show = (value) => {
    const text = [value ?? []].flat().join("\n");
    if (items().join("\n") !== text) control.value = text;
  };
  return { node: labelled(option, control), control, show };
}

/** A list of choices whose order matters. */
function chain(option, set) {
  let links = [];
  const chips = element("span", { className: "chips" });
  const choices = option.choices.filter((choice) => choice !== "none").map((choice) => new Option(choice, choice));
  const control = element(
    "select",
    { onchange: () => set([...links, control.value]) },
    new Option("add…", ""),
    ...choices,
  );
  const chip = (link, at) =>
    button(`${at + 1}. ${link} ✕`, () => set(links.toSpliced(at, 1)), { ariaLabel: `Remove ${link}` });
  const show = (value) => {
    links = [value || []].flat();
    control.value = "";
    fill(chips, ...links.map(chip));
  };
  return { node: element("div", { className: "row fields" }, labelled(option, control), chips), control, show };
}
