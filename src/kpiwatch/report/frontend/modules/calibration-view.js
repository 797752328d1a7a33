// How the detector's own measures are distributed, and what its thresholds cut off.

import { h } from "kpiwatch/dom.js";
import { number, percent } from "kpiwatch/format.js";
import { histogram } from "kpiwatch/histogram.js";
import { card } from "kpiwatch/reference-views.js";

const MEANINGS = {
  "Entropy of the attention":
    "How widely an expectation is spread over the neighbours. Below the threshold it rests on too few, and is discarded.",
  "Historical error":
    "How far the neighbours were off before each window. It is discarded if the chosen percentile is above the threshold.",
  "Anomaly score":
    "How far the load is from the expected, in standard deviations. Above a fixed threshold, a period is anomalous.",
};

export function calibrationView(distributions) {
  return card(
    "Calibration",
    "What the detector measured in this run. Counts are on a logarithmic scale, and the last bin holds all beyond it.",
    h("div.histograms", distributions.map(figure)),
  );
}

function figure(distribution) {
  const hasSamples = distribution.series.some(({ counts }) => counts.some(Boolean));
  return h(
    "figure.histogram",
    h("figcaption", h("strong", distribution.title)),
    hasSamples ? [histogram(distribution), h("p.shares", shares(distribution))] : h("p", "There were no samples."),
    h("p.note", MEANINGS[distribution.title]),
  );
}

function shares({ edges, series, threshold }) {
  if (threshold == null) return "No fixed threshold is in use.";
  const counted = series.filter((each) => each.share_above != null);
  const limit = number(threshold);
  if (threshold > edges.at(-2)) return `Above ${limit}: at most ${eachShare(counted)}.`;
  const about = edges.includes(threshold) ? "" : "about ";
  const below = counted.length === 1 ? ` Below it: ${about}${percent(1 - counted[0].share_above)}.` : "";
  return `Above ${limit}: ${about}${eachShare(counted)}.${below}`;
}

function eachShare(series) {
  if (series.length === 1) return `${percent(series[0].share_above)} of ${series[0].name}`;
  return series.map(({ name, share_above: share }) => `${percent(share)} (${name})`).join(", ");
}
