// One incident. What decides whether it matters comes first, and the evidence follows as it loads.

import { conceptSection } from "kpiwatch/concept-section.js";
import { fill, h } from "kpiwatch/dom.js";
import { count } from "kpiwatch/format.js";
import { prepareIncident } from "kpiwatch/incident.js";
import { evidence, headline, impact, rootCause } from "kpiwatch/incident-detail.js";
import { neighboursSection } from "kpiwatch/neighbours-section.js";
import { emptyState, nameList } from "kpiwatch/widgets.js";
import { fragment } from "console/address.js";
import { get, Refusal } from "console/api.js";
import { region, section } from "console/controls.js";
import { footprint } from "console/footprint.js";
import { heatMap } from "console/heat-map.js";
import { actions, commentForm, history } from "console/incident-actions.js";
import { incidentCharts } from "console/incident-charts.js";

export function incidentPane(context, until) {
  const pane = { node: h("article.card.detail", { "aria-label": "The selected incident" }), id: null, span: null, show };
  let [parts, leaving] = [null, null];

  function empty(title, explanation) {
    leaving?.abort();
    [pane.id, pane.span] = [null, null];
    fill(pane.node, emptyState(title, explanation));
  }

  async function show(id, round) {
    if (!id) return empty("Nothing to show", "Choose a longer time above, or other filters.");
    let record;
    try {
      record = await get(`incidents/${encodeURIComponent(id)}`, {}, round);
    } catch (error) {
      if (error instanceof Refusal && error.status === 404) return empty("No such incident", "Choose one from the list.");
      throw error;
    }
    const counts = { element_count: record.elements.length, evidence_count: record.evidence.length };
    const incident = { ...prepareIncident(record), ...counts };
    if (id !== pane.id) {
      leaving?.abort();
      leaving = new AbortController();
      parts = partsOf(id, context, AbortSignal.any([leaving.signal, until]));
      fill(pane.node, parts.nodes);
      if (pane.node.getBoundingClientRect().top < 0) pane.node.scrollIntoView();
    }
    [pane.id, pane.span] = [id, incident.span];
    await parts.show(incident, round);
  }

  return pane;
}

function partsOf(id, context, signal) {
  const { clock } = context;
  const head = region("div", (incident) => [headline(incident, clock), actions(incident, clock), impact(incident), rule(incident)], signal);
  const charts = incidentCharts(context, signal);
  const heat = region("div", (own) => own && heatMap(own, context.kpis, charts.choose), signal);
  const map = region("div", (own) => own && section("Footprint", null, footprint(own)), signal);
  const hints = region("div", (incident) => [incident.root_cause && rootCause(incident), elementsSection(incident.elements)], signal);
  const figures = region("div", (incident) => evidence(incident, context.kpis), signal);
  const explanations = region("div", ({ incident, clouds }, drawing) => [
    incident.concept && conceptSection(incident, { clouds: new Map(clouds.map((cloud) => [cloud.kpi, cloud])) }),
    incident.context && neighboursSection(incident, { ...context, signal: drawing }),
  ], signal);
  const events = region("div", (incident) => history(incident, clock), signal);

  async function show(incident, round) {
    [head, hints, figures, events].forEach((part) => part.show(incident));
    charts.node.hidden = !incident.elements.length;
    if (!incident.elements.length) return;
    const [picture] = await Promise.all([get(`console/incidents/${encodeURIComponent(id)}`, {}, round), charts.show(incident, round)]);
    heat.show(picture.heat);
    map.show(picture.map);
    explanations.show({ incident, clouds: picture.clouds });
  }

  const notes = section("History", null, events.node, commentForm(id));
  const where = h("div.pair", hints.node, map.node);
  return { nodes: [head.node, charts.node, figures.node, heat.node, where, charts.detectors, explanations.node, notes], show };
}

function elementsSection(names) {
  const link = (name) => h("a", { href: fragment("element", name) }, name);
  return names.length > 0 && section(`Elements (${count(names.length)})`, names.length > 1 ? "Worst first" : null, nameList(names, 24, link));
}

function rule({ clearing, merged_into: heir }) {
  return clearing && h("p.rule", clearing, heir && [" ", h("a", { href: fragment("incident", heir) }, `Go to ${heir}`)]);
}
