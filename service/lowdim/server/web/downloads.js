// Downloads of the plot as it is on the screen, and of the model's tables.

import { curl, request } from "./api.js";
import { $, button, fill, save, showCommand } from "./dom.js";
import { refusal, showNotes } from "./notes.js";
import { state, watch } from "./state.js";
import { PLOT_OPTIONS, modelPath, plotRequest } from "./view.js";
import { titleOf } from "./words.js";

const fileName = (what, format) =>
  `${titleOf(state.model)}-${what}.${format}`.replace(/[^\p{L}\p{N}.]+/gu, "-").replace(/^[-.]+/, "");

async function download({ path, query, ...rest }, name) {
  showNotes("downloads");
  try {
    save(await (await request(path, { query, ...rest })).blob(), name);
  } catch (problem) {
    const again = (fix) => download({ path, query: { ...query, ...fix }, ...rest }, name);
    showNotes("downloads", refusal(problem, { apply: again, retry: again }));
  }
}

function pictureRequest(format) {
  const asked = plotRequest();
  return { ...asked, query: { ...asked.query, format } };
}

/** By name, the request for each table that there is. */
function tables({ model: { links, input }, columns, placed, limits } = state) {
  const table = (route, query, rest) => ({ path: modelPath(route), query: { format: "csv", ...query }, ...rest });
  const rows = placed && { parts: [["data", placed.file]], options: placed.options };
  const described = { metadata_columns: input.feature_metadata_columns };
  const all = {
    coordinates:
      links.coordinates && table("coordinates", { metadata_columns: columns.includes("all") ? columns : "all" }),
    "new rows": placed && table("transform", {}, rows),
    "limits of the new rows": placed && links.outliers && table("outliers", limits, rows),
    loadings: links.loadings && table("loadings", described),
    "explained variance": table("explained-variance"),
    features: links.features && table("features", described),
    associations: links.associations && table("associations"),
    outliers: links.coordinates && links.outliers && table("outliers", limits),
    quality: links.coordinates && links.outliers && table("quality"),
  };
  return new Map(Object.entries(all).filter(([, asked]) => asked));
}

function showTables({ model }) {
  showNotes("downloads");
  if (model) fill($("#table"), ...[...tables().keys()].map((name) => new Option(name)));
}

function showCurl({ model, view }) {
  if (!model) return;
  const { path, ...asked } = pictureRequest("png");
  showCommand($("#plot-curl"), curl(path, { ...asked, output: `${view.plot}.png` }));
}

const pictureButton = (format) =>
  button(`Download ${format.toUpperCase()}`, () => download(pictureRequest(format), fileName(state.view.plot, format)));

fill(
  $("#pictures"),
  ...PLOT_OPTIONS.get("format")
    .choices.filter((format) => format !== "json")
    .map(pictureButton),
);
watch(["model", "placed"], showTables);
watch(["view", "zoom", "placed", "key"], showCurl);
$("#download").onclick = () => download(tables().get($("#table").value), fileName($("#table").value, "csv"));
