// The results of each test, as tables.

import { records } from "./api.js";
import { element, quiet, table } from "./dom.js";
import { count, figure } from "./words.js";

const figures = (row, ...names) => names.map((name) => figure(row[name], 4));
const tried = ({ n_samples, permutations }) => `${count(n_samples, "sample")}, ${count(permutations, "permutation")}.`;

function permanova(reply) {
  const { terms, residual, pairs } = reply;
  const termRow = (row) => [
    row.term,
    String(row.df),
    ...figures(row, "sum_of_squares", "r_squared", "pseudo_f", "p_value"),
  ];
  const pairRow = (row) => [row.groups.join(" – "), ...figures(row, "r_squared", "pseudo_f", "p_value", "p_adjusted")];
  const rest = ["Residual", String(residual.df), ...figures(residual, "sum_of_squares"), "", "", ""];
  return [
    quiet(`PERMANOVA: R² is the share of the squared distances that a term explains. ${tried(reply)}`),
    table(["Term", "df", "Sum of squares", "R²", "F", "p"], [...terms.map(termRow), rest]),
    pairs && table(["Pair", "R²", "F", "p", "Adjusted p"], pairs.map(pairRow)),
  ];
}

function permdisp(reply) {
  const rows = Object.entries(reply.mean_distances).map(([name, distance]) => [name, figure(distance, 4)]);
  return [
    quiet(`PERMDISP: a small p says that the groups are not equally spread. ${tried(reply)}`),
    element("p", {}, `F = ${figure(reply.f, 4)}, p = ${figure(reply.p_value, 4)}`),
    table(["Group", "Mean distance from its centre"], rows),
  ];
}

function associations(reply) {
  const rows = records(reply).map((row) => [
    row.label,
    row.kind,
    String(row.n),
    ...figures(row, "r_squared", "p_value"),
  ]);
  return [
    quiet(`R² is how much of each column goes with ${reply.columns.slice(4).join(" and ")}.`),
    table(["Column", "Kind", "n", "R²", "p"], rows),
  ];
}

export const REPORTS = { "v1/permanova": permanova, "v1/permdisp": permdisp, associations };
