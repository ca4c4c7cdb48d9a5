// Draws one of the service's Vega-Lite specs.

export const dark = matchMedia("(prefers-color-scheme: dark)");
let drawn;

export async function draw(container, spec, newRows, signal) {
  await import("./vega.js");
  signal.throwIfAborted();
  spec.config.background = "transparent";
  if (dark.matches) darken(spec.config);
  if (container.clientWidth < 560) narrow(spec);
  if (newRows.length) overlay(spec, newRows);
  drawn?.finalize();
  // `ast` interprets expressions, so the page's policy need not allow eval.
  const tooltip = { theme: dark.matches ? "dark" : "light" };
  drawn = await vegaEmbed(container, spec, { actions: false, ast: true, renderer: "svg", tooltip });
}

function darken(config) {
  const ink = "#e4e8ee";
  Object.assign(config.axis, { gridColor: "#2a323d", labelColor: ink, titleColor: ink });
  Object.assign(config.legend, { labelColor: ink, titleColor: ink });
  config.style.halo.stroke = "#1b212a";
  for (const part of [config.text, config.rule, config.point, config.title]) part.color = ink;
}

function narrow(spec) {
  spec.config.legend.orient = "bottom";
  if (spec.layer) [spec.width, spec.height] = [0.65 * spec.width, 0.65 * spec.height];
  if (spec.concat) spec.columns = 1;
}

/** Adds the rows, and widens both axes alike until they are in view. */
function overlay(spec, rows) {
  spec.datasets.new = rows;
  spec.layer[0].mark.opacity = 0.35;
  const scales = ["x", "y"].map((name) => {
    const { scale } = spec.layer[0].encoding[name];
    const [low, high] = scale.domain;
    const [middle, half] = [(low + high) / 2, (high - low) / 2];
    return { scale, middle, half, reach: rows.reduce((most, row) => Math.max(most, Math.abs(row[name] - middle) / half), 0) };
  });
  const factor = Math.max(1, ...scales.map(({ reach }) => 1.05 * reach));
  for (const { scale, middle, half } of scales) scale.domain = [middle - factor * half, middle + factor * half];
}
