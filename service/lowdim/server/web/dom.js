// Small helpers for the page. Text only ever goes in as text nodes, so a label is never markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A message beside the controls of `place`, with a button for each fix: {label, apply}. */
export function note(place, kind, text, fixes = []) {
  const buttons = fixes.map(({ label, apply }) => element("button", { type: "button", onclick: apply }, label));
  $(`[data-notes=${place}]`).append(element("p", { className: `note ${kind}` }, element("span", {}, text), ...buttons));
}

export function clearNotes(within) {
  for (const place of within.querySelectorAll("[data-notes]")) place.replaceChildren();
}

export function showCommand(container, command) {
  const text = element("pre", {}, command);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(text); // Pages served over plain HTTP have no clipboard.
    await navigator.clipboard?.writeText(command);
    target.textContent = navigator.clipboard ? "Copied" : "Selected: press Ctrl+C";
  };
  container.replaceChildren(text, element("button", { type: "button", onclick: copy }, "Copy"));
}

export function onFile(input, take) {
  input.addEventListener("change", (event) => {
    event.stopPropagation();
    if (input.files[0]) take(input.files[0]);
    input.value = "";
  });
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Gives a new abort signal at each call, and aborts the one before: only the latest request counts. */
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

export function navigate(search) {
  history.pushState(null, "", search || "./");
  dispatchEvent(new PopStateEvent("popstate"));
}
