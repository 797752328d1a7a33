// Above every page: what is open now, when data last came, and whether the monitor itself is well.

import { fill, h, markCurrent } from "kpiwatch/dom.js";
import { count, label } from "kpiwatch/format.js";
import { severityTotals } from "kpiwatch/masthead.js";
import { themeSwitch } from "kpiwatch/theme.js";
import { fragment } from "console/address.js";
import { get } from "console/api.js";
import { ago, attempt, briefly, say } from "console/controls.js";

export function liveMasthead() {
  const troubles = h("span.total.bad", { hidden: true });
  const tabs = new Map(
    ["overview", "chronic", "health"].map((page) => [page, h("a", { href: `#${page}` }, label(page), page === "health" && troubles)]),
  );
  const [facts, totals] = [h("dl.facts"), h("dl.facts.totals")];
  const node = h(
    "header.masthead.live",
    h("h1", h("a", { href: "#overview" }, "kpiwatch")),
    h("nav", { "aria-label": "Pages" }, [...tabs.values()]),
    finder(),
    facts,
    totals,
    themeSwitch(localStorage),
  );

  function show(status, clock) {
    const fact = (name, value, isLate) => h("div", h("dt", name), h(isLate ? "dd.late" : "dd", value));
    const arrived = ago(status.last_arrival, status);
    fill(
      facts,
      fact("Data last arrived", status.has_stopped ? `${arrived}: stopped` : arrived, status.has_stopped),
      status.judged_until && fact("Judged until", briefly(status.judged_until, clock) + (status.is_backfill ? " (past)" : "")),
    );
    fill(totals, status.model && [h("div.name", h("dt", "Open"), h("dd", "now")), severityTotals(status.open_incidents)]);
    const problems = Object.keys(status.problems).length;
    [troubles.hidden, troubles.textContent, troubles.title] = [!problems, `${count(problems)} !`, "Something is failing"];
    const open = Object.values(status.open_incidents).reduce((sum, each) => sum + each, 0);
    document.title = open ? `(${count(open)} open) kpiwatch` : "kpiwatch";
  }

  return { node, show, mark: (page) => tabs.forEach((tab, name) => markCurrent(tab, name === page)) };
}

/** Goes to the element that is named, or else to the first that matches. */
function finder() {
  const suggestions = h("datalist", { id: "elements" });
  const matching = () => get("console/elements", { search: input.value });
  const suggest = async () => fill(suggestions, (await matching()).map((value) => h("option", { value })));
  const input = h("input", { type: "search", list: "elements", placeholder: "Go to an element", "aria-label": "Go to an element", oninput: attempt(suggest) });

  async function go() {
    const [name] = await matching();
    if (!name) return say(`No element matches “${input.value}”.`, true);
    input.value = "";
    input.blur();
    location.hash = fragment("element", name);
  }

  return h("form.finder", { role: "search", onsubmit: attempt(go) }, input, suggestions);
}
