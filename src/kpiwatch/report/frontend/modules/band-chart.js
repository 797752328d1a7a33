// One KPI of one element: what happened, against what was expected.

import uPlot from "uplot";
import { h } from "kpiwatch/dom.js";
import { duration, number, pair } from "kpiwatch/format.js";
import { createPlot, markSpan, themed } from "kpiwatch/plot.js";
import { legendKey } from "kpiwatch/widgets.js";

const MOST_DOTS = 30; // more would blot out the line
const MOST_NARROW_POINTS = 250;

/** All of these charts move their cursors and zoom together. Each of `spans` is `[start, end]`. */
export function bandChart(chart, spans, { clock, run, signal, height }, caption) {
  const name = `${chart.kpi} of ${chart.element}`;
  const host = h("div.plot", { role: "img", "aria-label": `${name}, actual against expected` });
  const hint = thinningHint(chart, run);
  const readout = h("div.readout", hint);

  const hooks = {
    drawClear: [(plot) => spans.forEach((span) => markSpan(plot, ...span))],
    setCursor: [
      ({ cursor }) => {
        readout.textContent = cursor.idx == null ? hint : describePoint(chart, cursor.idx, clock);
      },
    ],
  };
  const data = [middles(chart, run), chart.high, chart.low, chart.expected, chart.actual];
  const options = appearance(chart, spans[0] ?? [0, 0]);
  if (chart.last_week) {
    data.splice(3, 0, chart.last_week);
    options.series.splice(3, 0, { points: { show: false }, stroke: themed("series-1"), width: 1.2, dash: [1.5, 2.5] });
  }
  createPlot(host, { ...options, height: height ?? options.height, clock, signal, hooks }, data);
  const title = h("figcaption", { title: name }, caption ?? [h("strong", chart.kpi), h("span", chart.element)]);
  const wide = chart.times.length > MOST_NARROW_POINTS;
  return h(wide ? "figure.chart.wide" : "figure.chart", title, host, readout);
}

/** A faint incident shows nothing outside the band, and would look like a mistake. */
export function faintnessNote(charts, span, { kind }) {
  const isFaint = (chart) => knownPoints(chart, span).length > 0 && outsidePoints(chart, span).length === 0;
  if (["silent", "collection"].includes(kind) || !charts.length || !charts.every(isFaint)) return null;
  return h("p.note", "No single value here leaves the usual range. Values also count by falling in one step, or by being off together or for long.");
}

export function chartLegend(hasLastWeek) {
  return h(
    "div.legend",
    legendKey("actual", "Actual"),
    legendKey("expected", "Expected"),
    legendKey("band", "Usual range"),
    hasLastWeek && legendKey("last-week", "Last week"),
    legendKey("span", "Incident"),
  );
}

/** A value belongs to its whole period, so it is drawn at the middle: inside the shaded span. */
export function middles(chart, run) {
  return chart.times.map((start) => start + run.step_seconds / 2);
}

export function thinningHint(chart, run) {
  const width = duration(chart.periods_per_point * run.step_seconds);
  return chart.periods_per_point > 1 ? `Each point is the worst period in ${width}` : "";
}

/** Its last two series are the expected and the actual. */
export function appearance(chart, span) {
  const bare = { points: { show: false } };
  const dotted = dottedPoints(chart, span);
  const dots = { show: false, filter: () => dotted, size: 5, width: 0, fill: themed("actual") };
  return {
    height: 150,
    padding: [6, 16, 0, 0],
    cursor: { y: false, points: { show: false }, sync: { key: "incident" } },
    scales: { y: { range: valueRange } },
    series: [
      {},
      { ...bare, width: 0 },
      { ...bare, width: 0 },
      { ...bare, stroke: themed("expected"), width: 1, dash: [4, 3] },
      { stroke: themed("actual"), width: 1.5, points: dots },
    ],
    bands: [{ series: [1, 2], fill: themed("band") }],
  };
}

/** Lone points, which no line would show, and those outside the band during a short incident. */
function dottedPoints(chart, span) {
  const { actual } = chart;
  const lone = knownPoints(chart, [-Infinity, Infinity]).filter((at) => actual[at - 1] == null && actual[at + 1] == null);
  const outside = outsidePoints(chart, span);
  return outside.length > MOST_DOTS ? lone : [...lone, ...outside];
}

function knownPoints({ times, actual }, [start, end]) {
  return [...actual.keys()].filter((at) => actual[at] != null && times[at] >= start && times[at] < end);
}

function outsidePoints(chart, span) {
  const { actual, low, high } = chart;
  return knownPoints(chart, span).filter((at) => actual[at] < (low[at] ?? -Infinity) || actual[at] > (high[at] ?? Infinity));
}

/** The two lines set the scale. A band far wider than they are is cut off, not left to flatten them. */
function valueRange(plot, lowest, highest) {
  if (lowest == null) return [0, 1];
  if (lowest === highest) return uPlot.rangeNum(lowest, highest, 0.1, true);
  const ends = plot.series.slice(-2).flatMap(({ min, max }) => [min, max]).filter(Number.isFinite);
  const [bottom, top] = [Math.min(...ends), Math.max(...ends)];
  if (top > bottom) {
    lowest = Math.max(lowest, bottom - (top - bottom) / 2);
    highest = Math.min(highest, top + (top - bottom) / 2);
  }
  const margin = 0.06 * (highest - lowest);
  return [lowest - margin, highest + margin];
}

export function describePoint(chart, index, clock) {
  const [actual, expected] = pair(chart.actual[index], chart.expected[index]);
  const [low, high] = [chart.low[index], chart.high[index]];
  const band = low == null || high == null ? "" : ` (${number(low)} to ${number(high)})`;
  const value = chart.actual[index] == null ? "no value" : actual;
  const before = chart.last_week?.[index] == null ? "" : `, last week ${number(chart.last_week[index])}`;
  return `${clock.moment(chart.times[index])}: ${value}, expected ${expected}${band}${before}`;
}
