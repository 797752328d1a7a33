// Watch the priority stream, pick a peak, and drill down: the timeline, the list and one incident.

import { fill, h } from "kpiwatch/dom.js";
import { prepareIncident } from "kpiwatch/incident.js";
import { incidentList } from "kpiwatch/incident-list.js";
import { timeline } from "kpiwatch/timeline.js";
import { emptyState } from "kpiwatch/widgets.js";
import { fragment, setParameters } from "console/address.js";
import { get, toIso } from "console/api.js";
import { DAY, refill, rounds, segments } from "console/controls.js";
import { incidentPane } from "console/incident-pane.js";
import { listControls } from "console/list-controls.js";

export function spanChoices({ step_seconds: step }) {
  return step < DAY ? [1, 7, 30, 90] : [14, 30, 90, 365];
}

export function chosenDays(parameters, run) {
  return spanChoices(run).find((days) => `${days}` === parameters.days) ?? spanChoices(run)[1];
}

export function spanControl(parameters, run) {
  const choices = spanChoices(run).map((days) => [days, days === 1 ? "24 h" : `${days} d`]);
  return segments("Time shown", choices, chosenDays(parameters, run), (days) => setParameters({ days, from: null, to: null }));
}

export function overview(context, signal) {
  const [top, cut, nothing] = [h("div"), h("p.note.cut"), h("div")];
  const [controls, list, pane] = [listControls(), incidentList(context.clock, nothing), incidentPane(context, signal)];
  const nextRound = rounds(signal);
  let [stream, drawing, shownFilter, fetched] = [null, null, null, {}];
  signal.addEventListener("abort", () => drawing?.abort());

  /** Stepping through the list asks for neither it nor the timeline again. */
  async function cached(path, parameters, round) {
    const key = JSON.stringify([parameters, context.status.revision]);
    if (fetched[path]?.key !== key) fetched[path] = { key, answer: await get(path, parameters, round) };
    return fetched[path].answer;
  }

  async function show({ page, name, parameters }) {
    const round = nextRound();
    const since = context.run.end - DAY * chosenDays(parameters, context.run);
    const range = parameters.from && parameters.to && [parameters.from, parameters.to].map(Number);
    const filter = { ...controls.filter(parameters), since: toIso(range ? range[0] : since), until: toIso(range?.[1]) };
    const named = page === "incident" && pane.show(name, round);
    const [streams, found] = await Promise.all([
      cached("console/timeline", { since: toIso(since) }, round),
      cached("console/incidents", filter, round),
      named,
    ]);
    showTimeline(streams, parameters, range);
    controls.show(parameters, filter, found.counts);
    const linked = (record, index) => ({ ...prepareIncident(record, index), fragment: fragment("incident", record.id, parameters) });
    const incidents = found.rows.map(linked);
    fill(nothing, whyNone(parameters));
    list.show(incidents, JSON.stringify(parameters) === shownFilter);
    shownFilter = JSON.stringify(parameters);
    cut.textContent = found.count > incidents.length ? `The first ${incidents.length} of ${found.count}. Narrow it, or export all.` : "";
    // An update must not take away the incident that is being read.
    const selected = named ? name : (pane.id && pane.isFor === shownFilter ? pane.id : incidents[0]?.id);
    pane.isFor = shownFilter;
    list.select(incidents.find(({ id }) => id === selected));
    if (!named) await pane.show(selected, round);
    stream.mark(pane.span);
  }

  function showTimeline(streams, parameters, range) {
    const { network, groups, run } = streams;
    const group = groups?.rows.find((row) => row.name === parameters[groups.by]) ?? null;
    const key = JSON.stringify([streams, parameters.days]);
    const isInUse = top.matches(":active") || (top.contains(document.activeElement) && document.activeElement.matches("input, select"));
    if (key !== stream?.key && !(isInUse && stream.days === parameters.days)) {
      drawing?.abort();
      drawing = new AbortController();
      const onChoice = (span, chosen) => setParameters({ from: span?.[0], to: span?.[1], ...(groups && { [groups.by]: chosen?.name }) });
      const own = { clock: context.clock, run, signal: drawing.signal, extra: spanControl(parameters, context.run), few: 3 };
      stream = { ...timeline(network, groups, own, onChoice), key, groups, days: parameters.days };
      refill(top, stream.node);
    }
    stream.show(range || null, stream.groups?.rows.find((row) => row.name === group?.name) ?? null);
  }

  const ranking = h("section.card.ranking", controls.nodes, list.nodes, cut);
  return { node: h("div", top, h("div.split", ranking, pane.node)), show, step: list.step };
}

function whyNone({ days, ...filters }) {
  if (!Object.keys(filters).length) return emptyState("No incidents in this time", "Nothing strayed far enough from its usual behaviour.");
  return emptyState("No incident matches", "Widen the search, or what is chosen on the timeline.", h("a", { href: fragment("overview", "", { days }) }, "Clear the filters"));
}
