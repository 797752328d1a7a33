// The ranked list. It is one tab stop; the arrow keys move within it.

import { fill, h, markCurrent } from "kpiwatch/dom.js";
import { duration } from "kpiwatch/format.js";
import { incidentTags } from "kpiwatch/incident.js";
import { pager } from "kpiwatch/table.js";

export function incidentList(clock, whenEmpty) {
  let [incidents, selected, links] = [[], null, new Map()];
  const list = h("ol.incidents", { "aria-label": "Incidents, most important first", onkeydown });
  const pages = pager((page) => {
    links = new Map(page.map((incident) => [incident, incidentRow(incident, clock)]));
    fill(list, page.length ? [...links.values()].map((link) => h("li", link)) : h("li", whenEmpty));
    list.scrollTop = 0;
    markSelected();
  });

  function markSelected() {
    const stop = links.get(selected) ?? links.values().next().value;
    for (const [incident, link] of links) {
      markCurrent(link, incident === selected);
      link.tabIndex = link === stop ? 0 : -1;
    }
  }

  function select(incident) {
    const isNew = incident?.id !== selected?.id || incident === selected;
    selected = incident;
    if (isNew && !links.has(incident)) pages.show(incidents, Math.max(0, incidents.indexOf(incident)));
    markSelected();
    if (isNew && links.has(incident)) reveal(links.get(incident), list);
  }

  function step(distance) {
    const position = incidents.indexOf(selected) + distance;
    const incident = incidents[Math.max(0, Math.min(incidents.length - 1, position))];
    if (!incident) return;
    select(incident);
    links.get(incident).focus({ preventScroll: true });
    location.replace(incident.fragment);
  }

  function onkeydown(event) {
    const distance = { ArrowDown: 1, ArrowUp: -1, End: Infinity, Home: -Infinity }[event.key];
    if (!distance) return;
    event.preventDefault();
    step(distance);
  }

  /** After an update, `keepsPlace` leaves the page, the scrolling and the focus as they were. */
  function show(shown, keepsPlace = false) {
    const [first] = links.keys();
    const [position, scrolled] = [incidents.indexOf(first), list.scrollTop];
    const [focused] = [...links].find(([, link]) => link === document.activeElement) ?? [];
    incidents = shown;
    pages.show(incidents, keepsPlace && position < incidents.length ? Math.max(0, position) : 0);
    if (!keepsPlace) return;
    list.scrollTop = scrolled;
    links.get(incidents.find(({ id }) => id === focused?.id))?.focus({ preventScroll: true });
  }

  return { nodes: [list, pages.node], show, select, step };
}

export function incidentRow(incident, clock) {
  const [start, end] = incident.span;
  const when = `${clock.briefly(start)} · ${duration(end - start)}`;
  const time = h("span.when", { title: clock.span(start, end) }, when);
  return h(
    "a.incident",
    { href: incident.fragment },
    h("span.rank", incident.rank),
    h("span.line", h("strong.scope", incident.scope), time),
    h("span.line", incidentTags(incident), h("span.kpis", incident.kpis.slice(0, 3).join(", "))),
  );
}

/** Scrolls the list alone; `scrollIntoView` would move the page as well. */
function reveal(link, list) {
  const [item, frame] = [link.getBoundingClientRect(), list.getBoundingClientRect()];
  const bottom = Math.min(frame.bottom, Math.max(innerHeight, frame.top + item.height));
  if (item.top < frame.top) list.scrollTop -= frame.top - item.top;
  else if (item.bottom > bottom) list.scrollTop += item.bottom - bottom;
}
