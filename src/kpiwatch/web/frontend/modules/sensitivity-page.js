// Try another sensitivity on the last weeks, and only then apply it.

import { fill, h } from "kpiwatch/dom.js";
import { count, label, number, plural } from "kpiwatch/format.js";
import { card } from "kpiwatch/reference-views.js";
import { table } from "kpiwatch/table.js";
import { get, send } from "console/api.js";
import { attempt, briefly, field, rounds } from "console/controls.js";

const WAIT_SECONDS = 0.4;

export function sensitivityPage(context, signal) {
  const [result, present] = [h("div.preview", { "aria-live": "polite" }), h("strong")];
  const apply = h("button.primary", { type: "button", disabled: true, onclick: attempt(applyIt, "It is applied, and the last weeks are listed anew.") }, "Apply");
  const value = h("input", { type: "number", min: 0.0001, max: 1000, step: "any", required: true, value: context.status.false_incidents_per_day, oninput: forget });
  const nextRound = rounds(signal);

  function forget() {
    apply.disabled = true;
    fill(result);
    return nextRound();
  }

  async function preview() {
    const round = forget();
    const ask = () => get("sensitivity/preview", { false_incidents_per_day: value.value }, round);
    fill(result, h("p.note", "Listing the last weeks anew…"));
    let answer = await ask();
    while (!answer.is_ready) answer = await new Promise((resume) => setTimeout(resume, 1000 * WAIT_SECONDS)).then(ask);
    fill(result, outcome(answer, context.clock));
    apply.disabled = false;
  }

  async function applyIt() {
    await send("PUT", "sensitivity", { false_incidents_per_day: Number(value.value) });
    forget();
  }

  const about = ["How many incidents a day noise alone may raise in the whole network. More finds weaker faults. It is now ", present, "."];
  const form = h("form.form", { onsubmit: attempt(preview) }, field("False incidents a day", value), h("button", "Preview"), apply);
  return { nodes: card("Sensitivity", about, form, result), show: () => (present.textContent = number(context.status.false_incidents_per_day)) };
}

function outcome({ days, present, proposed, gained, lost }, clock) {
  const daily = (counts) => number(Object.values(counts).reduce((sum, each) => sum + each, 0) / days, 2);
  const totals = [
    { title: "Severity", cell: (severity) => label(severity) },
    { title: "Now", numeric: true, cell: (severity) => count(present[severity]) },
    { title: "Then", numeric: true, cell: (severity) => h("strong", count(proposed[severity])) },
  ];
  const columns = [
    { title: "Start", cell: (row) => h("span.kind", briefly(row.start, clock)) },
    { title: "Severity", cell: (row) => label(row.severity) },
    { title: "Summary", cell: (row) => row.summary },
  ];
  const changed = (title, rows) => rows.length > 0 && [h("br"), h("strong", title), table(columns, rows)];
  return [
    h("h3", `This would have given ${daily(proposed)} incidents a day, against ${daily(present)} now.`),
    h("p.note", `Over the last ${plural(Math.round(days), "day")}.`),
    table(totals, Object.keys(present)),
    changed("The most important that it would add", gained),
    changed("The most important that it would drop", lost),
  ];
}
