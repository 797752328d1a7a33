// How the monitor itself is doing, and where it is tuned.

import { parseInstant } from "kpiwatch/clock.js";
import { fill, h, markCurrent } from "kpiwatch/dom.js";
import { count, duration, label, number, plural } from "kpiwatch/format.js";
import { card, notJudgedView } from "kpiwatch/reference-views.js";
import { table } from "kpiwatch/table.js";
import { emptyState } from "kpiwatch/widgets.js";
import { fragment } from "console/address.js";
import { get, send } from "console/api.js";
import { ago, attempt, briefly, figure, region } from "console/controls.js";
import { alertsPage, maintenancePage } from "console/planning-pages.js";
import { sensitivityPage } from "console/sensitivity-page.js";
import { uploader } from "console/uploader.js";

const PAGES = new Map([
  ["", ["Sources", sourcesPage]],
  ["not-judged", ["Not judged", notJudgedPage]],
  ["model", ["Model", modelPage]],
  ["alerts", ["Alerts", alertsPage]],
  ["maintenance", ["Maintenance", maintenancePage]],
  ["sensitivity", ["Sensitivity", sensitivityPage]],
]);
const SOURCES = { inbox: "The inbox", api: "The API", prometheus: "Prometheus" };

export function healthView(context, until) {
  const tabs = new Map([...PAGES].map(([name, [title]]) => [name, h("a", { href: fragment("health", name) }, title)]));
  const problems = region("div", problemsCard, until);
  const body = h("div");
  let current = null;

  async function show(address) {
    const name = PAGES.has(address.name) ? address.name : "";
    if (current?.name !== name) {
      current?.leaving.abort();
      const leaving = new AbortController();
      current = { name, leaving, page: PAGES.get(name)[1](context, AbortSignal.any([leaving.signal, until]), address.parameters) };
      fill(body, problems.node, current.page.nodes);
      tabs.forEach((tab, own) => markCurrent(tab, own === name));
    }
    problems.show(context.status.problems);
    problems.node.hidden = !Object.keys(context.status.problems).length;
    await current.page.show();
  }

  return { node: h("div.health", h("nav", { "aria-label": "Health" }, [...tabs.values()]), body), show };
}

function problemsCard(problems) {
  const columns = [
    { title: "What", cell: ([name]) => h("strong.problem", label(name)) },
    { title: "Why", cell: ([, problem]) => problem },
  ];
  return card("Failing", "Each is tried again by itself.", table(columns, Object.entries(problems)));
}

function sourcesPage(context, signal) {
  const { clock } = context;
  const figures = region("dl.figures", (rows) => rows.map((row) => figure(...row)), signal);
  const time = { title: "When", cell: (row) => h("span.kind", briefly(row.made_at, clock)) };
  const name = { title: "File or server", cell: (row) => row.name };
  const span = (row) => row.start && h("span.kind", clock.span(parseInstant(row.start), parseInstant(row.end)));
  const rejected = region("div", (rows) =>
    rows.length ? table([time, name, { title: "Why", cell: (row) => row.problem }], rows) : emptyState("None", "Every file could be read."), signal);
  const columns = [time, name, { title: "Rows", numeric: true, cell: (row) => count(row.rows) }, { title: "Periods", cell: span }, { title: "Left out", cell: (row) => row.problem }];
  const taken = region("div", (rows) => (rows.length ? table(columns, rows) : emptyState("None", "Nothing has arrived yet.")), signal);

  async function show() {
    const { status } = context;
    figures.show([
      ...Object.entries(status.sources).map(([source, last]) => [SOURCES[source], ago(last, status), "its last delivery"]),
      ["Waiting in the inbox", plural(status.files_in_inbox, "file"), status.inbox],
      ["Fleet", plural(status.elements, "element"), status.step_seconds && `in periods of ${duration(status.step_seconds)}`],
      ["The last judging took", status.last_step_seconds ? `${number(status.last_step_seconds, 2)} s` : "–", status.waiting_for],
    ]);
    const [bad, good] = await Promise.all([get("deliveries", { accepted: false }, signal), get("deliveries", { accepted: true, limit: 15 }, signal)]);
    rejected.show(bad);
    taken.show(good);
  }

  const nodes = [
    card("Sources", "Where data comes from.", figures.node, uploader()),
    card("Rejected files", "Of the last 30 days. They are in the workspace's folder “rejected”.", rejected.node),
    card("Latest deliveries", "", taken.node),
  ];
  return { nodes, show };
}

function notJudgedPage(_, signal) {
  const list = region("div", notJudgedView, signal);
  return { nodes: list.node, show: async () => list.show(await get("console/not-judged", {}, signal)) };
}

function modelPage(context, signal) {
  const { clock } = context;
  const retrain = h("button", { "data-key": "retrain", onclick: attempt(() => send("POST", "models"), "It takes over if it validates no worse.") }, "Train a new model");
  const summary = region("div", ({ model, end }) => {
    if (!model) return emptyState("There is none yet", "It needs two days of data.");
    retrain.disabled = Boolean(model.next);
    const figures = h(
      "dl.figures",
      figure("In use", `Model ${model.id}`, model.detectors.join(", ")),
      figure("Age", duration(end - parseInstant(model.learned_until)), `It learned until ${briefly(model.learned_until, clock)}`),
      figure("Drift", model.drift ? "Yes" : "None", model.drift ?? "The residuals are as it learned them"),
      model.next && figure("Next model", "On its way", model.next),
    );
    return [figures, h("ul.notes", model.notes.map((note) => h("li", note))), h("div.actions", retrain)];
  }, signal);
  const back = ({ id }) => h("button", { "data-key": `back ${id}`, onclick: attempt(() => send("PUT", "models/active", { id }), `Going back to model ${id}.`) }, "Roll back");
  const columns = [
    { title: "Model", cell: (row) => h("strong", row.id) },
    { title: "Status", cell: (row) => label(row.status) },
    { title: "Made", cell: (row) => h("span.kind", briefly(row.made_at, clock)) },
    { title: "Learned from", cell: (row) => h("span.kind", [row.start, row.end].map((time) => clock.day(parseInstant(time))).join(" – ")) },
    { title: "Detectors", cell: (row) => row.detectors.join(", ") },
    { title: "Why, and how it did", cell: (row) => [row.reason, " ", h("span.note", row.note)] },
    { title: "", cell: (row) => row.status === "former" && back(row) },
  ];
  const models = region("div", (rows) => rows.length > 0 && table(columns, rows), signal);

  async function show() {
    summary.show({ model: context.status.model, end: context.run.end });
    models.show(await get("models", {}, signal));
  }

  return { nodes: [card("The model", "It is trained anew on a schedule, and when the residuals drift.", summary.node), card("All models", "", models.node)], show };
}
