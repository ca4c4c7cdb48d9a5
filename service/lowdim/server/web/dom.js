// Small helpers for the page. Text only ever goes in as text nodes, so a label is never markup.

export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

/** Children that are null, false or empty are left out, so that a part can be conditional. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (label, onclick, properties) =>
  element("button", { type: "button", onclick, ...properties }, label);

export const quiet = (text) => element("p", { className: "quiet" }, text);

/** Replaces a container's children. The focus goes to the control that takes the place of the one that had it. */
export function fill(container, ...children) {
  const identity = (node) =>
    `${node.tagName} ${node.name} ${node.ariaLabel ?? node.href ?? node.value} ${node.textContent}`;
  const focused = container.contains(document.activeElement) && identity(document.activeElement);
  container.replaceChildren(...children.filter(Boolean));
  if (!focused) return;
  const successor = [...container.querySelectorAll("a, button, input, select")].find(
    (node) => identity(node) === focused,
  );
  (successor ?? container.closest("[tabindex]"))?.focus({ preventScroll: true });
}

/** A table whose first row and first column are headings. */
export function table(headings, rows) {
  const row = ([label, ...cells]) =>
    element("tr", {}, element("th", { scope: "row" }, label), ...cells.map((cell) => element("td", {}, cell)));
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  return element("div", { className: "scroll", tabIndex: 0 }, element("table", {}, head, ...rows.map(row)));
}

export function showCommand(container, command) {
  const text = element("pre", {}, command);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(text); // Pages served over plain HTTP have no clipboard.
    await navigator.clipboard?.writeText(command);
    target.textContent = navigator.clipboard ? "Copied" : "Selected: press Ctrl+C";
  };
  fill(container, text, button("Copy", copy));
}

export function onFiles(input, take) {
  input.addEventListener("change", () => {
    if (input.files.length) take([...input.files]);
    input.value = "";
  });
}

/** Opens the browser's file chooser. */
export function chooseFiles(take) {
  const input = element("input", { type: "file" });
  onFiles(input, take);
  input.click();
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

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function navigate(search) {
  history.pushState(null, "", search || "./");
  dispatchEvent(new PopStateEvent("popstate"));
}
