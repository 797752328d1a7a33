// What the list and the detail both need to know of an incident.

import { parseInstant } from "kpiwatch/clock.js";
import { h } from "kpiwatch/dom.js";
import { label } from "kpiwatch/format.js";
import { severityBadge } from "kpiwatch/widgets.js";

export const KINDS = {
  outage: "Service was lost",
  degradation: "Service was worse than usual",
  silent: "An element stopped reporting",
  collection: "The measurement failed, not the network",
  shift: "A lasting new level",
  demand: "The users moved; nothing is broken",
};

/** A record as in incidents.json, with its rank, its instants, its address and its search text. */
export function prepareIncident(record, index) {
  const { id, kind, severity, scope, summary, elements, kpis } = record;
  const states = [record.open ? "open" : "", record.maintenance ? "maintenance" : ""];
  const words = [id, kind, severity, scope, summary, ...states, ...elements, ...kpis];
  return {
    ...record,
    rank: index == null ? null : index + 1,
    span: [parseInstant(record.start), parseInstant(record.end)],
    fragment: `#incident/${encodeURIComponent(id)}`,
    text: words.join(" ").toLowerCase(),
  };
}

export function incidentTags(incident) {
  return [
    severityBadge(incident.severity),
    h("span.kind", { title: KINDS[incident.kind] }, label(incident.kind)),
    incident.state
      ? h(`span.tag.state-${incident.state}`, label(incident.state))
      : incident.open && h("span.tag", { title: "Still going on when the data ends" }, "Open"),
    incident.maintenance && h("span.tag.planned", "Maintenance"),
  ];
}
