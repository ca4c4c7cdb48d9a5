// Messages, each with the buttons that get past it.

import { $, button, element, fill } from "./dom.js";
import { askForKey } from "./keys.js";
import { state } from "./state.js";
import { fixInWords } from "./words.js";

export function note(kind, text, ...buttons) {
  return element("div", { className: `note ${kind}` }, element("span", {}, text), ...buttons);
}

const fixButtons = ({ fixes = [] }, sent, apply) =>
  apply ? fixes.map((fix) => button(fixInWords(fix, sent), () => apply(fix))) : [];

/** A warning of the API. `apply` takes one of its fixes to the options that were `sent`. */
export const warningNote = (warning, { sent, apply, more = [] }) =>
  note("warning", warning.detail, ...fixButtons(warning, sent, apply), ...more);

/** A refusal. `apply` takes one of its fixes to the options that were `sent`, and `retry` sends them again. */
export function refusal(problem, { sent, apply, retry, more = [] } = {}) {
  if (problem instanceof Error) reportError(problem); // It is the page's own fault.
  if (problem.status === 401) return note("error", "This server needs a key.", keyButton("Enter a key", retry));
  if (problem.status === 403 && state.key) {
    return note("error", `Your key is valid, but not for this. ${problem.detail}`, keyButton("Use another key", retry));
  }
  const mayPass = problem.code === "unreachable" || problem.status >= 500;
  return note(
    "error",
    problem.detail ?? String(problem),
    ...fixButtons(problem, sent, apply),
    ...more,
    mayPass && retry && button("Try again", () => retry()),
  );
}

const keyButton = (label, retry) => button(label, async () => (await askForKey()) && retry?.());

/** Puts messages in a place, and brings an error into view. */
export function showNotes(place, ...notes) {
  const container = $(`[data-notes=${place}]`);
  fill(container, ...notes);
  const isTyping = document.activeElement.matches("textarea, input:not([type=file])");
  if (!isTyping) container.querySelector(".error")?.scrollIntoView({ block: "nearest" });
}
