// The timeline, the filters, the list and the detail, wired together.

import { fill, h } from "kpiwatch/dom.js";
import { prepareIncident } from "kpiwatch/incident.js";
import { incidentDetail } from "kpiwatch/incident-detail.js";
import { incidentFilters } from "kpiwatch/incident-filters.js";
import { incidentList } from "kpiwatch/incident-list.js";
import { timeline } from "kpiwatch/timeline.js";
import { cutNotice, emptyState } from "kpiwatch/widgets.js";

export function incidentsView(content, context) {
  const incidents = content.incidents.rows.map(prepareIncident);
  let [range, group, shown, selected, drawing] = [null, null, incidents, null, null];

  const overview = timeline(content.timeline, content.groups, context, (...chosen) => {
    [range, group] = chosen;
    refilter();
  });
  const filters = incidentFilters(incidents, Object.keys(context.run.severities), refilter);
  const reset = h("button", { onclick: clearFilters }, "Clear the filters");
  const noMatch = emptyState("No incident matches", "Widen the search, or what is chosen on the timeline.", reset);
  const list = incidentList(context.clock, noMatch);
  const detail = h("article.card.detail", { "aria-label": "The selected incident" });

  function refilter() {
    shown = filters.apply(range, group);
    list.show(shown);
    if (shown.includes(selected)) list.select(selected);
    else select(shown[0], emptyState("Nothing to show", "No incident passes the filters."));
    history.replaceState(null, "", selected?.fragment ?? "#incidents");
  }

  function clearFilters() {
    filters.clear();
    overview.clear();
  }

  function select(incident, otherwise) {
    selected = incident;
    drawing?.abort();
    drawing = new AbortController();
    const { signal } = drawing;
    fill(detail, incident ? incidentDetail(incident, { ...context, signal }) : otherwise);
    overview.mark(incident?.span);
    list.select(incident);
  }

  /** Shows the incident that an address names, or else the one last shown. */
  function open(fragment) {
    const named = fragment.startsWith("#incident/");
    const incident = named ? incidents.find((one) => one.fragment === fragment) : (selected ?? shown[0]);
    if (incident && !shown.includes(incident)) {
      selected = null;
      clearFilters();
      history.replaceState(null, "", incident.fragment);
    }
    select(incident, emptyState("No such incident", "It is not on this page. Choose one from the list."));
    if (detail.getBoundingClientRect().top < 0) detail.scrollIntoView();
  }

  list.show(shown);
  const cut = cutNotice(incidents.length, content.incidents.count, "incidents.csv");
  const body = incidents.length
    ? h("div.split", h("section.card.ranking", filters.node, list.nodes, cut), detail)
    : allClear(content);
  return { node: h("div", overview.node, body), open, step: list.step };
}

function allClear({ chronic, not_judged: notJudged }) {
  const state = emptyState(
    "No incidents",
    "Nothing that was judged strayed far enough from its usual behaviour to report at this sensitivity.",
    chronic.count > 0 && h("a", { href: "#chronic" }, "See what is always bad"),
    notJudged.count > 0 && h("a", { href: "#not-judged" }, "See what could not be judged"),
  );
  return h("section.card", state);
}
