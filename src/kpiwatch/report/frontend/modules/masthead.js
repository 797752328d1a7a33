// What the run covered and how much it found, above every page.

import { h } from "kpiwatch/dom.js";
import { count, duration, number, plural } from "kpiwatch/format.js";
import { themeSwitch } from "kpiwatch/theme.js";
import { severityBadge } from "kpiwatch/widgets.js";

export function masthead({ run, kpis }, clock, tabs) {
  const fleet = [plural(run.elements, "element"), plural(kpis.count, "KPI")];
  if (run.sites) fleet.unshift(plural(run.sites, "site"));
  const sensitivity = `${number(run.false_incidents_per_day)} false incidents a day`;
  const fact = (name, value, title) => h("div", { title }, h("dt", name), h("dd", value));
  const facts = h(
    "dl.facts",
    fact(`Judged (${run.timezone})`, judgedDates(run, clock), clock.span(run.start, run.end)),
    fact("Period", duration(run.step_seconds)),
    fact("Fleet", fleet.join(" · ")),
    fact("Sensitivity", sensitivity, "What noise alone is allowed to raise"),
  );
  return h(
    "header.masthead",
    h("div.overview", h("h1", "kpiwatch"), facts, h("dl.facts.totals", severityTotals(run.severities))),
    h("nav", { "aria-label": "Pages" }, tabs, themeSwitch()),
  );
}

export function severityTotals(totals) {
  return Object.entries(totals).map(([severity, total]) =>
    h(total ? "div" : "div.none", h("dt", severityBadge(severity)), h("dd", count(total))),
  );
}

export function judgedDates(run, clock) {
  return `${clock.date(run.start)} – ${clock.date(run.end - 1)}`;
}
