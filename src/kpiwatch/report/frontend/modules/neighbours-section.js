// Which neighbours formed an incident's expectation: a map, a table and a chart that highlight together.

import { h } from "kpiwatch/dom.js";
import { distance, fixed, percent } from "kpiwatch/format.js";
import { hasPosition } from "kpiwatch/map-layout.js";
import { neighbourMap } from "kpiwatch/neighbour-map.js";
import { standInChart } from "kpiwatch/stand-in-chart.js";
import { table } from "kpiwatch/table.js";
import { seriesColour } from "kpiwatch/theme.js";

const COLOURED = 5;
const PATTERNS = {
  unexpected_variation: [
    "Unexpected variation (class 1).",
    "No other cell is seen to account for it: those of its sector, if it has any, kept to their range.",
  ],
  extreme_shift: ["Extreme shift (class 2).", "Its load went from high to very low, or the other way round."],
  handed_to_sibling: ["Handed to a sibling.", "Another cell of its sector gained traffic as this one lost it."],
  taken_from_sibling: ["Taken from a sibling.", "Another cell of its sector lost traffic as this one gained it."],
  unclassified: [
    "Unclassified.",
    "Other cells of its sector changed too, or could not be compared, and no exchange of traffic explains it.",
  ],
};

export function neighboursSection(incident, context) {
  const { pattern, neighbours, ...subject } = incident.context;
  const first = incident.charts?.[0];
  const chart = first?.stand_ins.length ? standInChart(first, incident.span, context) : null;
  const about = `What ${incident.elements[0]} was compared with when its incident began`;
  return h(
    "section.neighbours",
    h("header", h("h3", "Neighbours"), h("span.note", about)),
    pattern && h("p.pattern", h("strong", PATTERNS[pattern][0]), " ", PATTERNS[pattern][1]),
    neighbours?.length ? neighbourhood(subject, neighbours, chart) : h("p.note", whyNone(neighbours)),
    chart?.node,
  );
}

function whyNone(neighbours) {
  if (neighbours) return "No neighbour had enough values at that time.";
  return "On a long list only the top has its neighbours here. All are in incidents.json.";
}

function neighbourhood(subject, neighbours, chart) {
  const tints = neighbours.map((_, index) => (index < COLOURED ? seriesColour(index) : ""));
  const isMapped = hasPosition(subject) && neighbours.some(hasPosition);
  const map = isMapped ? neighbourMap(subject, neighbours, tints) : null;
  const weights = weightTable(neighbours, tints);
  const rows = [...weights.querySelectorAll("tbody tr")];
  const parts = rows.map((row, index) => [row, ...(map?.shapes.get(index) ?? [])]);

  function highlight(chosen) {
    parts.forEach((nodes, index) => nodes.forEach((node) => node.classList.toggle("highlighted", index === chosen)));
    chart?.highlight(neighbours[chosen]?.element);
  }

  const backToFocus = () => highlight(rows.indexOf(document.activeElement));
  rows.forEach((row, index) => {
    row.tabIndex = 0;
    row.addEventListener("focus", () => highlight(index));
    row.addEventListener("blur", () => highlight(-1));
    for (const node of parts[index]) {
      node.addEventListener("pointerenter", () => highlight(index));
      node.addEventListener("pointerleave", backToFocus);
    }
  });
  return [!map && h("p.note", whyNoMap(subject)), h("div.neighbourhood", map?.node, weights)];
}

function whyNoMap(subject) {
  if (hasPosition(subject)) return "There is no map, as none of these neighbours has a position.";
  return (
    `There is no map, as ${subject.element} has no position. ` +
    "Elements with a similar history stood in as its neighbours, unless a neighbour list named them."
  );
}

function weightTable(neighbours, tints) {
  const place = (index) => h("span", { class: `place ${tints[index]}` }, index + 1);
  const apart = ({ kilometres }) => (kilometres === 0 ? "same site" : distance(kilometres));
  const columns = [
    { title: "Neighbour", cell: (row) => [place(neighbours.indexOf(row)), row.element] },
    { title: "Weight", hint: "Its share of the expectation", numeric: true, cell: (row) => `${fixed(100 * row.weight, 1)}%` },
    { title: "Scale", numeric: true, cell: (row) => fixed(row.scale, 2) },
    { title: "Shift", numeric: true, cell: (row) => fixed(row.shift, 2, "exceptZero") },
    neighbours.some((row) => row.kilometres != null) && { title: "Distance", numeric: true, cell: apart },
  ].filter(Boolean);
  const total = neighbours.reduce((sum, { weight }) => sum + weight, 0);
  const meaning =
    "Scale and shift apply to the logarithmic load: a neighbour's is multiplied by the scale, and the shift is added. " +
    `Those listed form ${percent(total, 2)} of the expectation.`;
  return h("div.weights", table(columns, neighbours), h("p.note", meaning));
}
