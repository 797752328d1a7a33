// One incident: what happened, what it cost, and the evidence for it.

import { bandChart, chartLegend, faintnessNote } from "kpiwatch/band-chart.js";
import { conceptSection } from "kpiwatch/concept-section.js";
import { h } from "kpiwatch/dom.js";
import { count, duration, number, pair, signed } from "kpiwatch/format.js";
import { incidentTags } from "kpiwatch/incident.js";
import { neighboursSection } from "kpiwatch/neighbours-section.js";
import { table } from "kpiwatch/table.js";
import { cutNotice, nameList } from "kpiwatch/widgets.js";

/** `context` has the `clock`, the `kpis` by name, and a `signal` that ends the charts. */
export function incidentDetail(incident, context) {
  return [
    headline(incident, context.clock),
    impact(incident),
    incident.root_cause && rootCause(incident),
    charts(incident, context),
    evidence(incident, context.kpis),
    incident.concept && conceptSection(incident, context),
    incident.context && neighboursSection(incident, context),
    h(
      "section",
      h("header", h("h3", `Elements (${count(incident.element_count)})`), h("span.note", "Worst first")),
      nameList(incident.elements, 30),
      cutNotice(incident.elements.length, incident.element_count, "incidents.json"),
    ),
  ];
}

export function headline(incident, clock) {
  const address = h("a.address", { href: incident.fragment, title: "Link to this incident" }, incident.id);
  const seenBy = incident.detectors?.length ? ` · seen by ${incident.detectors.join(", ")}` : "";
  return [
    h("div.line", incident.rank && h("span.rank", `#${incident.rank}`), incidentTags(incident), address),
    h("h2", incident.summary),
    h("p.note", `${clock.span(...incident.span)} · ${incident.scope}${seenBy}`),
  ];
}

export function impact({ impact: cost, span, score, open }) {
  const figure = (name, value, note) =>
    value != null && h("div", h("dt", name), h("dd", value), h("dd.note", { title: note }, note));
  const amount = (value) => (value ? number(value, 3) : null);
  const absorbed = amount(cost.traffic_absorbed);
  return h(
    "dl.figures",
    figure("Duration", duration(span[1] - span[0]), open ? "still open" : "ended"),
    figure("Service lost", number(cost.service_hours, 3), "service hours"),
    figure("Traffic lost", amount(cost.traffic_lost), cost.traffic_kpi),
    figure("Taken over on site", absorbed, cost.traffic_kpi),
    figure("Excess failures", amount(cost.excess_failures), "beyond the usual"),
    figure("Unavailable", amount(cost.minutes_unavailable), "minutes"),
    figure("Score", number(score, 3), "at its peak"),
  );
}

export function rootCause({ root_cause: cause, element_count: affected, impact: cost, kpis }) {
  const { part, traffic_taken_nearby: nearby } = cause;
  const share = (amount) => `${Math.round((100 * amount) / cost.traffic_lost)}%`;
  const takers = [
    cost.traffic_absorbed > 0 && `the site's other cells took ${share(cost.traffic_absorbed)}`,
    nearby > 0 && `the nearest sites took ${share(nearby)}`,
  ].filter(Boolean);
  const hints = [
    affected > 1 && `It affects ${count(affected)} of the ${count(part.elements)} elements of ${part.name}.`,
    cause.began_at.length > 0 && `It began at ${cause.began_at.join(", ")}.`,
    cause.moved_first.length > 0 && `First to move: ${cause.moved_first.join(", ")}.`,
    cause.moved_most && cause.moved_most !== kpis[0] && `Furthest from the expected: ${cause.moved_most}.`,
    takers.length > 0 && `Of the traffic lost, ${takers.join(", and ")}.`,
    takers.length === 0 && nearby === 0 && "No element nearby is seen to have taken the traffic.",
  ].filter(Boolean);
  if (!hints.length) return null;
  return h("section", h("header", h("h3", "Where to look")), h("ul.notes", hints.map((hint) => h("li", hint))));
}

function charts(incident, context) {
  if (!incident.charts) {
    const why = "No charts for this incident. On a long list only the top has them.";
    return h("section", h("header", h("h3", "Actual against expected")), h("p.note", why));
  }
  const hint = h("span.note", "Drag to zoom, double-click to go back");
  return h(
    "section",
    h("header", h("h3", "Actual against expected"), chartLegend(false), hint),
    h("div.charts", incident.charts.map((chart) => bandChart(chart, [incident.span], context))),
    faintnessNote(incident.charts, incident.span, incident),
  );
}

export function evidence(incident, kpis) {
  if (!incident.evidence.length) return null;
  const unit = (row, value) => (value != null && kpis.get(row.kpi)?.full_scale === 100 ? "%" : "");
  const shown = (row) => pair(row.actual, row.expected);
  const attempts = (row) => row.attempts != null && h("span.note", ` on ${number(row.attempts)} attempts`);
  const columns = [
    { title: "KPI", cell: (row) => [row.kpi, attempts(row)] },
    { title: "Actual", numeric: true, cell: (row) => h("strong", shown(row)[0], unit(row, row.actual)) },
    { title: "Expected", numeric: true, cell: (row) => shown(row)[1] + unit(row, row.expected) },
    { title: "Change", numeric: true, cell: (row) => change(row, kpis.get(row.kpi)?.full_scale) },
    {
      title: "Deviation",
      hint: "In standard deviations of the usual noise",
      numeric: true,
      cell: (row) => (row.deviation == null ? "–" : `${signed(row.deviation)} σ`),
    },
  ];
  return h(
    "section",
    h("header", h("h3", "Evidence"), h("span.note", "Means per element and period, worst KPI first")),
    table(columns, incident.evidence),
    cutNotice(incident.evidence.length, incident.evidence_count, "incidents.json"),
  );
}

function change({ actual, expected }, fullScale) {
  if (actual == null || expected == null) return "–";
  if (fullScale) return `${signed((100 * (actual - expected)) / fullScale)} points`;
  if (expected <= 0 || actual < 0) return signed(actual - expected);
  const ratio = actual / expected;
  return ratio >= 3 ? `× ${number(ratio, 2)}` : `${signed(100 * (ratio - 1))}%`;
}
