// Alert delivery with its mutes, and maintenance windows.

import { parseInstant } from "kpiwatch/clock.js";
import { h } from "kpiwatch/dom.js";
import { count, label } from "kpiwatch/format.js";
import { card } from "kpiwatch/reference-views.js";
import { table } from "kpiwatch/table.js";
import { emptyState, severityBadge } from "kpiwatch/widgets.js";
import { fragment } from "console/address.js";
import { get, send } from "console/api.js";
import { attempt, briefly, field, menu, region } from "console/controls.js";

const LEVELS = ["element", "site", "area"];

function where(row) {
  const named = ["incident", ...LEVELS, "kind"].filter((level) => row[level]);
  return named.map((level) => `${label(level)} ${row[level]}`).join(", ") || "The whole network";
}

function placeFields() {
  const name = h("input", { name: "name", required: true });
  const level = menu({ name: "level", onchange: () => (name.disabled = !level.value) }, [...LEVELS.map((each) => [each, label(each)]), ["", "Whole network"]]);
  return {
    nodes: [field("On", level), field("Name", name)],
    value: () => (level.value ? { [level.value]: name.value.trim() } : {}),
    set(row) {
      level.value = LEVELS.find((each) => row[each]) ?? (row.start ? "" : "site");
      [name.value, name.disabled] = [row[level.value] ?? "", !level.value];
    },
  };
}

const orNone = (columns, rows, title, explanation) => (rows.length ? table(columns, rows) : emptyState(title, explanation));
const removal = (path, text, done) => h("button", { onclick: attempt(() => send("DELETE", path), done) }, text);
const why = { title: "Why", cell: (row) => [row.reason, row.author && h("span.note", ` (${row.author})`)] };

export function maintenancePage({ clock }, signal, parameters) {
  const place = placeFields();
  const [start, end] = ["start", "end"].map((name) => h("input", { type: "datetime-local", name, required: true }));
  const reason = h("input", { name: "reason", maxlength: 2000 });
  const [save, cancel] = [h("button.primary"), h("button", { type: "button", onclick: () => edit({}) }, "Cancel")];
  let editing = null;

  /** Its times are as the fields have them. */
  function edit(row) {
    editing = row.id;
    place.set(row);
    [start.value, end.value, reason.value] = [row.start ?? "", row.end ?? "", row.reason ?? ""];
    [save.textContent, cancel.hidden] = [editing ? "Save the window" : "Add the window", !editing];
  }

  async function submit() {
    const window = { ...place.value(), start: start.value, end: end.value, reason: reason.value || null };
    await (editing ? send("PUT", `maintenance/${editing}`, window) : send("POST", "maintenance", window));
    edit({});
  }

  function change(row) {
    edit({ ...row, start: row.start.slice(0, 16), end: row.end.slice(0, 16) });
    start.focus();
  }

  const columns = [
    { title: "Where", cell: (row) => h("strong", where(row)) },
    { title: "When", cell: (row) => clock.span(parseInstant(row.start), parseInstant(row.end)) },
    why,
    { title: "", numeric: true, cell: (row) => [h("button", { onclick: () => change(row) }, "Edit"), " ", removal(`maintenance/${row.id}`, "Remove", "The window is removed.")] },
  ];
  const list = region("div", (rows) => orNone(columns, rows, "No windows", "Those of the config's maintenance file are not listed here."), signal);
  const form = h("form.form", { onsubmit: attempt(submit, "The window is saved.") }, place.nodes, field("Start", start), field("End", end), field("Why", reason, true), save, cancel);
  edit({ ...parameters, id: null });
  const about = "Incidents within a window are marked and page nobody, and nothing is learned from it. It may lie in the past.";
  return { nodes: card("Maintenance windows", about, form, list.node), show: async () => list.show(await get("maintenance", {}, signal)) };
}

export function alertsPage(context, signal) {
  const { clock } = context;
  const total = (name) => ({ title: label(name), numeric: true, cell: (row) => count(row[name]) });
  const ofReceivers = [
    { title: "Receiver", cell: (row) => [h("strong", label(row.name.split("-")[0])), " ", row.address] },
    ...["waiting", "delivered", "dropped"].map(total),
    { title: "State", cell: (row) => (row.problem ? h("span.problem", `Failing: ${row.problem}`) : h("span.good", "Nothing has failed")) },
  ];
  const receivers = region("div", (rows) => orNone(ofReceivers, rows, "Nobody is paged", "Name an Alertmanager or a webhook in kpiwatch.toml."), signal);
  const ofMessages = [
    { title: "When", cell: (row) => h("span.kind", briefly(row.made_at, clock)) },
    { title: "Incident", cell: (row) => h("a", { href: fragment("incident", row.incident) }, row.incident) },
    { title: "Message", cell: (row) => [label(row.event), " ", severityBadge(row.severity)] },
    { title: "To", cell: (row) => label(row.receiver.split("-")[0]) },
    { title: "Delivery", cell: (row) => [label(row.status), row.attempts > 1 && ` after ${count(row.attempts)} tries`] },
  ];
  const messages = region("div", (rows) => orNone(ofMessages, rows, "None", "No alert has been raised in the last 30 days."), signal);
  const ofMutes = [
    { title: "What", cell: (row) => h("strong", where(row)) },
    { title: "Until", cell: (row) => clock.moment(parseInstant(row.until)) },
    why,
    { title: "", numeric: true, cell: (row) => removal(`mutes/${row.id}`, "Unmute", "The mute is lifted.") },
  ];
  const mutes = region("div", (rows) => rows.length > 0 && table(ofMutes, rows), signal);

  const [place, reason] = [placeFields(), h("input", { name: "reason", maxlength: 2000 })];
  const hours = h("input", { type: "number", name: "hours", value: 4, min: 0.1, max: 2208, step: "any", required: true });
  const mute = () => send("POST", "mutes", { ...place.value(), minutes: 60 * hours.value, reason: reason.value || null });
  const form = h("form.form", { onsubmit: attempt(mute, "Muted.") }, place.nodes, field("Hours", hours), field("Why", reason, true), h("button.primary", "Mute"));

  async function show() {
    receivers.show(context.status.receivers);
    const [sent, muted] = await Promise.all([get("alerts", { limit: 30 }, signal), get("mutes", {}, signal)]);
    messages.show(sent);
    mutes.show(muted);
  }

  const nodes = [
    card("Alert delivery", "Of the last 30 days. A message is dropped when it is out of date before it can be delivered.", receivers.node),
    card("Mutes", "What is still open when a mute expires is alerted then.", form, mutes.node),
    card("Latest messages", "", messages.node),
  ];
  return { nodes, show };
}
