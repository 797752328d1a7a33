// What each detector saw of one element: its score over time, and whether it listed the incident.

import { middles } from "kpiwatch/band-chart.js";
import { h } from "kpiwatch/dom.js";
import { number } from "kpiwatch/format.js";
import { createPlot, markSpan, themed } from "kpiwatch/plot.js";
import { table } from "kpiwatch/table.js";
import { seriesColour } from "kpiwatch/theme.js";
import { section } from "console/controls.js";

const DASHES = [[], [6, 3], [2, 2], [8, 3, 2, 3], [1, 4]];

export function detectorsSection({ scores, span, element, listedBy }, { clock, run, signal }) {
  const { times, detectors } = scores;
  if (!detectors.length) return null;
  const [host, readout] = [h("div.plot", { role: "img", "aria-label": `Scores of ${element}` }), h("div.readout")];
  const describe = (at) => `${clock.moment(times[at])}: ${detectors.map(({ name, values }) => `${name} ${number(values[at], 2)}`).join(", ")}`;
  const options = {
    height: 110,
    padding: [6, 16, 0, 0],
    cursor: { y: false, points: { show: false }, sync: { key: "incident" } },
    series: [{}, ...detectors.map((_, index) => ({ stroke: themed(seriesColour(index)), dash: DASHES[index], width: 1.5, points: { show: false } }))],
    hooks: {
      drawClear: [(plot) => markSpan(plot, ...span)],
      setCursor: [({ cursor }) => (readout.textContent = cursor.idx == null ? "" : describe(cursor.idx))],
    },
  };
  createPlot(host, { ...options, clock, signal }, [middles(scores, run), ...detectors.map(({ values }) => values)]);

  const peak = ({ values }) => {
    const during = values.filter((value, at) => value != null && times[at] >= span[0] && times[at] < span[1]);
    return during.length ? Math.max(...during) : null;
  };
  const verdict = (row) => (listedBy.includes(row.name) ? "Listed it" : peak(row) == null ? "Could not judge" : "Did not list it");
  const columns = [
    { title: "Detector", cell: (row) => h("span.key", h(`i.swatch.line.${seriesColour(detectors.indexOf(row))}`), row.name) },
    { title: "Peak score", hint: "Noise rarely passes 4", numeric: true, cell: (row) => number(peak(row), 3) },
    { title: "Verdict", cell: verdict },
  ];
  return section("What each detector saw", `Of ${element}`, h("div.pair", h("figure.chart", host, readout), table(columns, detectors)));
}
