// Any element: its KPIs and its past incidents, beside its siblings and neighbours.

import { bandChart, chartLegend } from "kpiwatch/band-chart.js";
import { fill, h } from "kpiwatch/dom.js";
import { count, distance, label } from "kpiwatch/format.js";
import { prepareIncident } from "kpiwatch/incident.js";
import { incidentRow } from "kpiwatch/incident-list.js";
import { emptyState } from "kpiwatch/widgets.js";
import { fragment, setParameters } from "console/address.js";
import { get, Refusal, toIso } from "console/api.js";
import { DAY, menu, region, rounds, section } from "console/controls.js";
import { footprint } from "console/footprint.js";
import { chosenDays, spanControl } from "console/overview.js";

const MOST_KPIS = 24;
const CHART_HEIGHT = 104;

export function elementView(context, signal) {
  const nextRound = rounds(signal);
  const link = (name, parameters) => h("a", { href: fragment("element", name, parameters) }, name);
  const head = region("section", ({ element, parameters }) => heading(element, parameters, context), signal);
  const own = region("div", ({ charts, spans }, drawing) => {
    const node = section("Its KPIs", null, drawn(charts, spans, drawing, ({ kpi }) => h("strong", kpi)));
    node.firstChild.append(chartLegend(false));
    return node;
  }, signal);
  const company = region("div", companySection, signal);
  const past = region("div", (element) => pastIncidents(element, context.clock), signal);
  const map = region("div", (own) => own && section("Around it", null, footprint(own, "This element")), signal);
  const side = h("aside.card.detail", past.node, company.node);
  const body = [h("div.card.detail", head.node), h("div.split", h("article.card.detail", own.node, map.node), side)];
  const node = h("div.element");

  function drawn(charts, spans, drawing, caption) {
    if (!charts.length) return h("p.note", "It has no values in this time.");
    return h("div.charts", charts.map((chart) => bandChart(chart, spans, { ...context, signal: drawing, height: CHART_HEIGHT }, caption(chart))));
  }

  function companySection({ charts, others, kpi, parameters }, drawing) {
    if (!others.length) return section("Siblings and neighbours", null, h("p.note", "None is known. A table of elements gives sites, areas and positions."));
    const picker = menu({ "aria-label": "The KPI compared", "data-key": "kpi", onchange: ({ target }) => setParameters({ kpi: target.value }) }, [...context.kpis.keys()].map((name) => [name, name]));
    picker.value = kpi;
    const caption = ({ element }) => {
      const { relation, kilometres } = others.find((other) => other.element === element) ?? { relation: "this element" };
      return [h("strong", link(element, parameters)), h("span", relation, kilometres > 0 && `, ${distance(kilometres)}`)];
    };
    const made = section("Siblings and neighbours", null, drawn(charts, [], drawing, caption));
    made.firstChild.append(picker);
    return made;
  }

  async function show({ name, parameters }) {
    const round = nextRound();
    let element;
    try {
      element = await get("console/element", { name }, round);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 404)) throw error;
      return fill(node, h("section.card", emptyState("No such element", "Search for one at the top of the page.")));
    }
    if (!side.isConnected) fill(node, body);
    head.show({ element, parameters });
    past.show(element);
    map.show(element.map);
    const since = toIso(context.run.end - DAY * chosenDays(parameters, context.run));
    const kpis = [...context.kpis.values()];
    const kpi = context.kpis.has(parameters.kpi) ? parameters.kpi : (kpis.find(({ role }) => role === "traffic") ?? kpis[0]).name;
    const shown = kpiPages(context.kpis)[parameters.kpis] ?? kpiPages(context.kpis)[0];
    const others = element.others.map((other) => other.element);
    const [ownSeries, theirs] = await Promise.all([
      get("console/series", { element: name, kpi: shown, since }, round),
      others.length ? get("console/series", { element: [name, ...others], kpi, since }, round) : { charts: [] },
    ]);
    own.show({ charts: ownSeries.charts, spans: element.spans });
    company.show({ charts: theirs.charts, others: element.others, kpi, parameters });
  }

  return { node, show };
}

function heading({ name, attributes, remarks }, parameters, { run, kpis }) {
  const facts = Object.entries(attributes).map(([key, value]) => `${label(key)} ${value}`);
  const pages = kpiPages(kpis).map((own, page) => [page, `KPIs ${page * MOST_KPIS + 1}–${page * MOST_KPIS + own.length} of ${count(kpis.size)}`]);
  const pager = menu({ "aria-label": "The KPIs shown", "data-key": "kpis", onchange: ({ target }) => setParameters({ kpis: target.value }) }, pages);
  pager.value = parameters.kpis ?? 0;
  return [
    h("header", h("h2", name), h("span.grow", facts.join(" · ")), pages.length > 1 && pager, spanControl(parameters, run)),
    remarks.map((remark) => h("p.note", remark)),
  ];
}

/** Those whose role is known come first. */
function kpiPages(kpis) {
  const names = [...kpis.values()].sort((one, other) => (one.role === "unknown") - (other.role === "unknown")).map(({ name }) => name);
  return Array.from({ length: Math.ceil(names.length / MOST_KPIS) }, (_, page) => names.slice(page * MOST_KPIS, (page + 1) * MOST_KPIS));
}

function pastIncidents({ incidents: { rows, count: total }, name }, clock) {
  const list = h("ol.incidents", rows.map((record) => h("li", incidentRow(prepareIncident(record), clock))));
  const all = total > rows.length && h("a", { href: fragment("overview", "", { search: name, days: 90 }) }, "More in the overview");
  return section(`Incidents (${count(total)})`, total > 1 ? "Latest first" : null, total ? list : h("p.note", "It has had none."), all);
}
