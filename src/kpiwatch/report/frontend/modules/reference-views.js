// The pages behind the incidents: chronic problems, what was not judged, and what was read.

import { h } from "kpiwatch/dom.js";
import { count, duration, label, number, plural } from "kpiwatch/format.js";
import { searchableTable } from "kpiwatch/table.js";
import { cutNotice, emptyState, nameList } from "kpiwatch/widgets.js";

const BAD_DIRECTIONS = { low: "Too low", high: "Too high", both: "Either way" };

export function chronicView({ rows, count: total }, draw = (name) => name) {
  const columns = [
    { title: "Element", cell: (row) => h("strong", draw(row.element)) },
    { title: "Problem", cell: (row) => h("span.kind", label(row.problem)) },
    { title: "Summary", cell: (row) => row.summary },
    { title: "KPI", cell: (row) => row.kpi ?? "–" },
    { title: "Count", numeric: true, cell: (row) => number(row.count) },
    {
      title: "Time affected",
      numeric: true,
      cell: (row) => (row.downtime_minutes == null ? "–" : duration(60 * row.downtime_minutes)),
    },
  ];
  return card(
    "Chronic problems",
    "What is always bad is no incident, so it is listed here, worst first.",
    total
      ? searchableTable(columns, rows, "Search chronic problems")
      : emptyState("No chronic problems", "No element is persistently bad, or fails again and again."),
    cutNotice(rows.length, total, "chronic.csv"),
  );
}

export function notJudgedView({ rows, count: total }) {
  const listed = (names, all) => names && [nameList(names, 8), cutNotice(names.length, all)];
  const columns = [
    { title: "Why", cell: (row) => row.reason },
    { title: "KPIs", cell: (row) => listed(row.kpis, row.kpi_count) ?? "All KPIs" },
    { title: "Count", numeric: true, cell: (row) => (row.elements ? count(row.element_count) : "–") },
    { title: "Elements", cell: (row) => listed(row.elements, row.element_count) ?? "The whole fleet" },
  ];
  return card(
    "Not judged",
    "These got no verdict, or none for the share of values named. That they have no incident does not mean that they are healthy.",
    total
      ? searchableTable(columns, rows, "Search elements, KPIs, reasons")
      : emptyState("Everything was judged", "No element or KPI had to be left out."),
    cutNotice(rows.length, total),
  );
}

export function dataView({ notes, kpis, run }) {
  const columns = [
    { title: "KPI", cell: (kpi) => h("strong", kpi.name) },
    { title: "Role", cell: (kpi) => label(kpi.role) },
    { title: "Bad when", cell: (kpi) => BAD_DIRECTIONS[kpi.bad_direction] },
    { title: "Attempts counted by", cell: denominator },
    { title: "Full scale", numeric: true, cell: (kpi) => number(kpi.full_scale) },
    { title: "Target", numeric: true, cell: (kpi) => number(kpi.target, 6) },
    { title: "Same values as", cell: (kpi) => kpi.duplicate_of ?? "–" },
  ];
  const judged = `Judged by ${run.detectors.join(", ")}.`;
  return h(
    "div",
    card(
      "How it was read and judged",
      "Every guess, and everything that was skipped, snapped or merged.",
      h("ul.notes", [...notes.rows, judged].map((note) => h("li", note))),
      cutNotice(notes.rows.length, notes.count),
    ),
    card(
      plural(kpis.count, "KPI"),
      "A KPI's role decides how it is judged. Correct a wrong guess under [kpis] in the config file.",
      searchableTable(columns, kpis.rows, "Search KPIs and roles"),
      cutNotice(kpis.rows.length, kpis.count),
    ),
  );
}

function denominator(kpi) {
  if (!kpi.denominator) return "–";
  return kpi.denominator_is_exact ? kpi.denominator : `${kpi.denominator} (stands in)`;
}

export function card(title, explanation, ...body) {
  return h("section.card.reference", h("header", h("h2", title), h("p.note", explanation)), body);
}
