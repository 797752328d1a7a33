// The console: follows the address bar, and has its view look again whenever the monitor has news.

import { Clock, parseInstant } from "kpiwatch/clock.js";
import { fill, h } from "kpiwatch/dom.js";
import { chronicView } from "kpiwatch/reference-views.js";
import { footer, shortcut } from "kpiwatch/shell.js";
import { emptyState } from "kpiwatch/widgets.js";
import { currentAddress, fragment } from "console/address.js";
import { get } from "console/api.js";
import { explain, region, toast } from "console/controls.js";
import { elementView } from "console/element-view.js";
import { healthView } from "console/health-view.js";
import { liveMasthead } from "console/live-masthead.js";
import { overview } from "console/overview.js";
import { welcome } from "console/welcome.js";

const POLL_SECONDS = 3;
// A view is made once for its page, as `{ node, show(address) }`. `show` is called again and again.
const VIEWS = { overview, incident: overview, element: elementView, chronic, health: healthView };

const masthead = liveMasthead();
const banner = h("p.banner", { role: "alert", hidden: true });
const [main, foot] = [h("main", { tabindex: -1 }), h("div")];
const context = {};
let [current, revision] = [null, null];

async function poll() {
  try {
    const status = await get("status");
    adopt(status);
    if (status.revision !== revision) {
      revision = status.revision;
      await route();
    }
  } catch (error) {
    complain(error);
  }
}

function adopt(status) {
  const run = { step_seconds: status.step_seconds, end: status.judged_until && parseInstant(status.judged_until) };
  const kpis = new Map(status.model?.kpis.map((kpi) => [kpi.name, kpi]));
  if (!context.clock) fill(foot, footer(status));
  Object.assign(context, { status, clock: new Clock(status.timezone, run.end), run, kpis });
  masthead.show(status, context.clock);
  banner.hidden = true;
}

async function route() {
  if (!context.status) return;
  const address = currentAddress();
  const { model, judged_until: judged } = context.status;
  const wanted = Object.hasOwn(VIEWS, address.page) ? VIEWS[address.page] : lost;
  const make = model || wanted === healthView ? wanted : judged ? starting : welcome;
  if (current?.make !== make) {
    current?.leaving.abort();
    const leaving = new AbortController();
    current = { make, leaving, view: make(context, leaving.signal) };
    fill(main, current.view.node);
    foot.classList.toggle("listless", !current.view.step);
    scrollTo(0, 0);
  }
  masthead.mark(address.page === "incident" ? "overview" : address.page);
  await current.view.show(address);
}

function complain(error) {
  const message = explain(error);
  if (!message) return;
  revision = null;
  banner.textContent = `${message} What is shown may be out of date.`;
  banner.hidden = false;
}

function chronic(_, signal) {
  const link = (name) => h("a", { href: fragment("element", name) }, name);
  const list = region("div", (rows) => chronicView({ rows, count: rows.length }, link), signal);
  return { node: list.node, show: async () => list.show(await get("chronic", {}, signal)) };
}

function notice(title, explanation, page, link) {
  return { node: h("div", h("section.card", emptyState(title, explanation, h("a", { href: `#${page}` }, link)))), show() {} };
}

function lost() {
  return notice("No such page", "The address may be cut short.", "overview", "Go to the overview");
}

function starting() {
  return notice("The monitor is loading its model", "This page opens when it has caught up.", "health", "See its health");
}

async function keepPolling() {
  await poll().finally(() => setTimeout(keepPolling, 1000 * POLL_SECONDS));
}

const skip = h("button.skip", { onclick: () => main.focus() }, "Skip to the content");
document.body.append(skip, masthead.node, banner, main, foot, toast);
addEventListener("hashchange", () => route().catch(complain));
addEventListener("datachange", poll);
addEventListener("keydown", (event) => shortcut(event, current?.view.step));
keepPolling();
