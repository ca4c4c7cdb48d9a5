// Associations and group tests. The tests are of the distances that the model was made from, so they need its files.

import { curl, json, runJob, wasAborted } from "./api.js";
import { $, button, fill, latest, showCommand } from "./dom.js";
import { partsFor } from "./draft.js";
import { field } from "./fields.js";
import { note, refusal, showNotes, warningNote } from "./notes.js";
import { forgetFiles, recipe } from "./recipe.js";
import { REPORTS } from "./reports.js";
import { optionsOf, takenBy } from "./schema.js";
import { state, update, watch } from "./state.js";
import { modelPath } from "./view.js";
import { count } from "./words.js";

const OPTIONS = new Map([...optionsOf("v1/permanova"), ...optionsOf("v1/permdisp")]);
const NAMES = $("#test-fields").dataset.fields.split(" ");
const testing = latest();
let fields = [];

/** A PCA keeps the Euclidean distances of its prepared table. Terms take the place of a group. */
function testRequest(path, { files, options }, fix) {
  const { center, seed, n_components, ...prepared } = options; // A test has its own options of these names.
  const metric = state.model.options.metric ?? "euclidean";
  const hasTerms = path === "v1/permanova" && state.test.terms?.length;
  const own = { ...state.test, ...(hasTerms ? { group: "", pairwise: "" } : { by: "" }) };
  const filling = prepared.missing === "iterative" ? { n_components } : {};
  return {
    parts: partsFor(path, files, { metric }),
    options: takenBy(path, { ...prepared, ...filling, metric, ...own, ...fix }),
  };
}

async function groupTest(path, signal, fix) {
  const made = await recipe();
  if (!made) return null;
  if (made.isCut)
    throw { detail: "A model lists only some of the labels that chose its data. Fit it again, and test that." };
  const sent = testRequest(path, made, fix);
  const { result } = await runJob(path, { ...sent, signal });
  return { path, reply: result, fix, sent: sent.options, command: curl(path, sent), isOther: made.isOther };
}

async function associations(path, signal) {
  const { permutations, seed } = state.test;
  const query = {
    components: [state.view.x, state.view.y].filter((name) => state.model.components.includes(name)),
    permutations,
    seed,
  };
  return { path, reply: await json(modelPath(path), { query, signal }), command: curl(modelPath(path), { query }) };
}

/** A fix to the reading, such as samples to leave out, holds for this run alone. */
async function run(path, fix = {}) {
  const signal = testing();
  update({ results: { isRunning: true } });
  try {
    const results = await (path === "associations" ? associations : groupTest)(path, signal, fix);
    if (!signal.aborted) update({ results });
  } catch (problem) {
    if (!wasAborted(problem)) update({ results: { path, problem, fix } });
  }
}

function setTest(changes) {
  testing();
  update({ test: { ...state.test, ...changes }, results: null });
}

function filesButton(path) {
  return button("Choose the files again", () => {
    forgetFiles();
    run(path);
  });
}

/** Runs the test again with one more fix. What the test has a field for goes into that field. */
function runWith(fix) {
  const { path, fix: before } = state.results;
  const part = (isOwn) => Object.fromEntries(Object.entries(fix).filter(([name]) => NAMES.includes(name) === isOwn));
  setTest(part(true));
  run(path, { ...before, ...part(false) });
}

function problemNote({ path, problem, fix }) {
  const again = path !== "associations" && problem.status === 422 && filesButton(path);
  return refusal(problem, { apply: runWith, retry: () => run(path, fix), more: [again] });
}

function showResults({ results, model }) {
  const { path, reply, sent, problem, command, isRunning, isOther } = results ?? {};
  const differs = reply?.n_samples && reply.n_samples !== model.n_samples;
  showNotes(
    "tests",
    isRunning &&
      note(
        "info",
        "Testing…",
        button("Stop", () => setTest({})),
      ),
    problem && problemNote(results),
    isOther && note("warning", "This test is of other files than the model's.", filesButton(path)),
    differs &&
      note("warning", `The model has ${count(model.n_samples, "sample")}, and this test has ${reply.n_samples}.`),
    ...(reply?.warnings ?? []).map((warning) => warningNote(warning, { sent, apply: runWith })),
  );
  fill($("#results"), ...(reply ? REPORTS[path](reply) : []));
  $("#test-curl").parentElement.hidden = !command;
  if (command) showCommand($("#test-curl"), command);
}

function makeFields({ model, columns }) {
  testing();
  $("#tests").hidden = !model?.links.associations;
  const own = {
    group: { choices: columns, label: "Groups", blank: "choose" },
    terms: { label: "Or terms, for PERMANOVA", blank: "such as site + age" },
    strata: { choices: columns, blank: "all samples" },
    center: { label: "Centre, for PERMDISP" },
  };
  fields = NAMES.map((name) => [
    name,
    field({ ...OPTIONS.get(name), ...own[name] }, (value) => setTest({ [name]: value })),
  ]);
  fill($("#test-fields"), ...fields.map(([, { node }]) => node));
}

function showFields({ test }) {
  const hasTerms = Boolean(test.terms?.length);
  for (const [name, { node, show }] of fields) {
    node.hidden = name === (hasTerms ? "pairwise" : "by");
    show(test[name]);
  }
}

watch(["model"], makeFields);
watch(["model", "test"], showFields);
watch(["results"], showResults);
for (const starter of $("#tests").querySelectorAll("[data-test]")) starter.onclick = () => run(starter.dataset.test);
