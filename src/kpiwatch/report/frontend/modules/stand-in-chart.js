// What each of the heaviest neighbours alone would have expected, beside what happened.

import { appearance, describePoint, middles, thinningHint } from "kpiwatch/band-chart.js";
import { h } from "kpiwatch/dom.js";
import { number } from "kpiwatch/format.js";
import { createPlot, markSpan, themed } from "kpiwatch/plot.js";
import { seriesColour } from "kpiwatch/theme.js";
import { legendKey } from "kpiwatch/widgets.js";

const [THIN, THICK] = [1, 2.5];

/** Gives the `node`, and `highlight(element)` to thicken one neighbour's line. */
export function standInChart(chart, span, { clock, run, signal }) {
  const standIns = chart.stand_ins;
  const name = `${chart.kpi} of ${chart.element}, against what single neighbours expected`;
  const host = h("div.plot", { role: "img", "aria-label": name });
  const hint = thinningHint(chart, run);
  const readout = h("div.readout", hint);
  const describe = (at) =>
    [
      describePoint(chart, at, clock),
      ...standIns.map(({ element, values }) => `${element} ${number(values[at])}`),
    ].join(" · ");

  const usual = appearance(chart, span);
  const [expected, actual] = usual.series.slice(-2);
  const lines = standIns.map((_, at) => ({ stroke: themed(seriesColour(at)), width: THIN, points: { show: false } }));
  const series = [{}, ...lines, { ...expected, width: 2 }, { ...actual, width: 2 }];
  const hooks = {
    drawClear: [(plot) => markSpan(plot, ...span)],
    setCursor: [({ cursor }) => (readout.textContent = cursor.idx == null ? hint : describe(cursor.idx))],
  };
  const data = [middles(chart, run), ...standIns.map(({ values }) => values), chart.expected, chart.actual];
  const plot = createPlot(host, { ...usual, height: 200, series, bands: [], hooks, clock, signal }, data);

  function highlight(chosen) {
    standIns.forEach(({ element }, at) => (plot.series[1 + at].width = element === chosen ? THICK : THIN));
    plot.redraw(false);
  }

  const caption = h("figcaption", { title: name }, h("strong", "What each alone expected"), h("span", chart.kpi));
  const legend = h(
    "div.legend",
    legendKey("actual", "Actual"),
    legendKey("expected", "Expected from all"),
    standIns.map(({ element }, at) => legendKey(`line.${seriesColour(at)}`, element)),
  );
  return { node: h("figure.stand-ins", caption, legend, host, readout), highlight };
}
