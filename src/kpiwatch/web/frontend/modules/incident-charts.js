// One element of an incident: its KPIs against the expected band, and each detector's score.

import { bandChart, chartLegend, faintnessNote } from "kpiwatch/band-chart.js";
import { h } from "kpiwatch/dom.js";
import { count } from "kpiwatch/format.js";
import { fragment } from "console/address.js";
import { get, toIso } from "console/api.js";
import { attempt, DAY, menu, region, rounds, section } from "console/controls.js";
import { detectorsSection } from "console/detectors-section.js";

const [FEW, MOST, MOST_ELEMENTS] = [4, 40, 200];

export function incidentCharts(context, signal) {
  let [incident, element, leading, showsAll] = [null, null, null, false];
  const nextRound = rounds(signal);
  const charts = region("div.evidence-charts", draw, signal);
  const detectors = region("div", (own, drawing) => detectorsSection(own, { ...context, signal: drawing }), signal);

  /** The incident's own KPIs first, and then traffic, which says how much it matters. */
  function telling() {
    const traffic = [...context.kpis.values()].find(({ role }) => role === "traffic")?.name;
    const names = [leading, ...incident.kpis.slice(0, FEW - 1), traffic, ...incident.kpis].filter((name) => context.kpis.has(name));
    return [...new Set(names.length ? names : context.kpis.keys())].slice(0, FEW);
  }

  const wanted = () => (showsAll ? [...new Set([...telling(), ...incident.kpis, ...context.kpis.keys()])].filter((name) => context.kpis.has(name)).slice(0, MOST) : telling());

  async function load(round) {
    const [start, end] = incident.span;
    const step = context.run.step_seconds;
    const before = Math.max(Math.min(2 * DAY, 200 * step), 21 * step, Math.min((end - start) / 2, 7 * DAY));
    const times = { since: toIso(Math.max(start - before, end - Math.max(28 * DAY, 120 * step))), until: toIso(end + before / 2) };
    const series = await get("console/series", { element, kpi: wanted(), last_week: true, ...times }, round);
    charts.show({ charts: series.charts, span: incident.span, element, showsAll, names: incident.elements.slice(0, MOST_ELEMENTS) });
    detectors.show({ scores: series.scores, span: incident.span, element, listedBy: incident.detectors });
  }

  const change = (action) => attempt((event) => {
    action(event);
    return load(nextRound());
  });

  function draw({ charts: all, span, names }, drawing) {
    const onchange = change(({ target }) => (element = target.value));
    const picker = names.length > 1 && menu({ "aria-label": "The element shown", "data-key": "element", onchange }, names.map((name) => [name, name]));
    if (picker) picker.value = element;
    const others = Math.min(context.kpis.size, MOST);
    const toggle = change(() => (showsAll = !showsAll));
    const node = section(
      "Actual against expected",
      null,
      all.length ? h("div.charts", all.map((chart) => bandChart(chart, [span], { ...context, signal: drawing }, h("strong", chart.kpi)))) : h("p.note", "The values of this time are no longer kept."),
      faintnessNote(all, span, incident),
      others > telling().length && h("button.quiet", { "data-key": "more", onclick: toggle }, showsAll ? "Show fewer" : `Show ${count(others)} KPIs`),
    );
    const link = h("a", { href: fragment("element", element), title: `All about ${element}` }, picker ? "Its page" : element);
    node.firstChild.append(...[picker, link, chartLegend(true)].filter(Boolean));
    return node;
  }

  return {
    node: charts.node,
    detectors: detectors.node,
    show(own, round) {
      incident = own;
      element = own.elements.includes(element) ? element : own.elements[0];
      return load(AbortSignal.any([round, nextRound()]));
    },
    async choose(name, kpi) {
      await change(() => ([element, leading] = [name, kpi]))();
      charts.node.scrollIntoView({ block: "nearest" });
    },
  };
}
