// Counts by bin, on a logarithmic scale so that a thin tail shows, and the threshold that cuts them.

import uPlot from "uplot";
import { h } from "kpiwatch/dom.js";
import { count, number } from "kpiwatch/format.js";
import { axisStyle, createPlot, shade, themed, tickLabel } from "kpiwatch/plot.js";
import { colour, seriesColour } from "kpiwatch/theme.js";
import { legendKey } from "kpiwatch/widgets.js";

const FLOOR = 0.5; // below a count of one, which would otherwise have no height

/** One series is drawn as bars, and several as outlines. */
export function histogram({ title, edges, series, threshold }) {
  const host = h("div.plot", { role: "img", "aria-label": `Histogram: ${title}` });
  const readout = h("div.readout");
  const [first, last] = [edges[0], edges.at(-1)];
  const highest = Math.max(10, ...series.flatMap(({ counts }) => counts));
  const powers = Array.from({ length: Math.floor(Math.log10(highest)) + 1 }, (_, exponent) => 10 ** exponent);
  const markAt = Math.min(threshold, (edges.at(-2) + last) / 2); // the last bin has no end
  const binAt = (plot, left) => edges.slice(1, -1).filter((edge) => edge <= plot.posToVal(left + 0.5, "x")).length;
  const options = {
    height: 240,
    padding: [8, 12, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { x: false } },
    scales: { x: { time: false, range: [first, last] }, y: { distr: 3, range: [FLOOR, 1.5 * highest] } },
    axes: [
      { ...axisStyle(), size: 22, space: 40, values: (_, ticks) => ticks.map(tickLabel) },
      { ...axisStyle(), size: 44, splits: () => powers, filter: (_, ticks) => ticks, values: (_, ticks) => ticks.map(tickLabel) },
    ],
    series: [{}, ...series.map((_, at) => outline(at, series.length))],
    hooks: {
      draw: [(plot) => threshold != null && shade(plot, markAt, markAt, colour("critical"))],
      setCursor: [
        (plot) => {
          const { idx, left } = plot.cursor;
          readout.textContent = idx == null ? "" : describeBin(edges, series, binAt(plot, left));
        },
      ],
    },
  };
  // A step runs from its own edge to the next, so the last count is given again to close its bin.
  const steps = series.map(({ counts }) => [...counts, counts.at(-1)].map((each) => each || FLOOR));
  createPlot(host, options, [edges, ...steps]);
  const legend = h(
    "div.legend",
    series.map(({ name }, at) => legendKey(series.length > 1 ? `line.${seriesColour(at)}` : "priority", name)),
    threshold != null && legendKey("threshold", `Threshold ${number(threshold)}`),
  );
  return [host, legend, readout];
}

function outline(index, among) {
  const shape = { paths: uPlot.paths.stepped({ align: 1 }), points: { show: false } };
  if (among > 1) return { ...shape, stroke: themed(seriesColour(index)), width: 1.5 };
  return { ...shape, stroke: themed("priority"), fill: themed("priority-fill"), width: 1 };
}

function describeBin(edges, series, bin) {
  const end = bin === edges.length - 2 ? "and beyond" : `to ${number(edges[bin + 1])}`;
  const amounts = series.map(({ name, counts }) =>
    series.length > 1 ? `${count(counts[bin])} (${name})` : `${count(counts[bin])} ${name}`,
  );
  return `${number(edges[bin])} ${end}: ${amounts.join(", ")}`;
}
