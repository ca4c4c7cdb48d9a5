// All that the page knows. Actions change it through `update`, and views draw it through `watch`.

/** A table on its way to a model. */
export const NO_DRAFT = {
  files: [], // {file, part, sheets, layers, unused_options}, as /v1/preview/files describes each.
  arriving: null, // New files, while the server is asked what they are.
  strays: [], // Files that do not go with the table, until the user says what they are.
  chosen: {}, // The options that the user set. They outrank those that the preview suggests.
  preview: null,
  labels: null, // From the last reading that worked, so that a tick which broke it can be taken back.
  isReading: false,
  readProblem: null,
  progress: null, // Of the fit, while it runs.
  fitProblem: null,
  advice: [], // Warnings and notes about the model that is being fitted again.
};

/** A stored model on the screen. */
export const NO_MODEL = {
  model: null,
  modelProblem: null,
  headline: null, // How much the first two components hold.
  columns: [], // The names of its metadata.
  view: {}, // The kind of plot and its options. The address holds them too.
  zoom: null,
  plotProblem: null,
  placed: null, // New rows: {file, options, coordinates}.
  newVerdicts: null, // How each stands to the outlier limits.
  limits: { top: 3 }, // The options by which rows are judged.
  placeProblem: null,
  selected: [], // {label, isNew, tooltip}.
  verdicts: null, // By label, how the training rows stand to the outlier limits.
  test: {}, // The options of the group tests.
  results: null,
  deriveProblem: null,
};

export const state = {
  key: sessionStorage.getItem("lowdim-key"),
  needsKey: false,
  page: null, // "fit" or "model".
  recipes: new Map(), // By model ID, the {files, options} that made it in this tab.
  askedFiles: [], // Those given so far, while the page asks for a model's files again.
  library: { models: null, next: null, problem: null, failedId: null },
  ...NO_DRAFT,
  ...NO_MODEL,
};

const watchers = [];

export function update(changes) {
  const changed = Object.keys(changes).filter((name) => state[name] !== changes[name]);
  Object.assign(state, changes);
  for (const { names, react } of watchers) if (names.some((name) => changed.includes(name))) react(state);
}

/** Calls `react` whenever one of these members of the state is replaced. */
export function watch(names, react) {
  watchers.push({ names, react });
}
