// The offline report: one fixed result, and the address bar's fragment to say which page shows.

import { calibrationView } from "kpiwatch/calibration-view.js";
import { Clock } from "kpiwatch/clock.js";
import { h, markCurrent } from "kpiwatch/dom.js";
import { count, plural } from "kpiwatch/format.js";
import { incidentsView } from "kpiwatch/incidents-view.js";
import { learningView } from "kpiwatch/learning-view.js";
import { judgedDates, masthead } from "kpiwatch/masthead.js";
import { chronicView, dataView, notJudgedView } from "kpiwatch/reference-views.js";
import { footer, shortcut } from "kpiwatch/shell.js";

export function showReport(root, content) {
  const { run, distributions, learning } = content;
  const clock = new Clock(run.timezone, run.end);
  const kpis = new Map(content.kpis.rows.map((kpi) => [kpi.name, kpi]));
  const clouds = new Map(content.clouds.map((cloud) => [cloud.kpi, cloud]));
  const incidents = incidentsView(content, { clock, run, kpis, clouds });
  const pages = [
    page("#incidents", "Incidents", content.incidents.count, incidents.node),
    page("#chronic", "Chronic", content.chronic.count, chronicView(content.chronic)),
    page("#not-judged", "Not judged", content.not_judged.count, notJudgedView(content.not_judged)),
    distributions.length > 0 && page("#calibration", "Calibration", null, calibrationView(distributions)),
    learning && page("#learning", "Learning", null, learningView(learning, { clock, run })),
    page("#data", "Data and KPIs", null, dataView(content)),
  ].filter(Boolean);

  function route() {
    const current = pages.find(({ fragment }) => fragment === location.hash) ?? pages[0];
    for (const { node, tab } of pages) {
      node.hidden = node !== current.node;
      markCurrent(tab, tab === current.tab);
    }
    if (current === pages[0]) incidents.open(location.hash);
  }

  document.title = `${plural(content.incidents.count, "incident")}, ${judgedDates(run, clock)} · kpiwatch`;
  root.append(
    masthead(content, clock, pages.map(({ tab }) => tab)),
    h("main", pages.map(({ node }) => node)),
    footer(run),
  );
  addEventListener("hashchange", route);
  addEventListener("keydown", (event) => shortcut(event, incidents.node.hidden ? null : incidents.step));
  route();
}

function page(fragment, name, total, node) {
  const tab = h("a", { href: fragment }, name, total != null && h("span.total", count(total)));
  return { fragment, node, tab };
}
