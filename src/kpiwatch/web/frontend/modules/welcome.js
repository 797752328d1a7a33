// A workspace that has judged nothing yet: what to do, and what it is waiting for.

import { fill, h } from "kpiwatch/dom.js";
import { uploader } from "console/uploader.js";

export function welcome(context) {
  const waiting = h("p.waiting", { role: "status" });
  const { timezone, inbox } = context.status;
  const steps = [
    [h("strong", "Check the time zone. "), `Times without an offset will be read as ${timezone}. For another, set `, h("code", "timezone"), " in the workspace's ", h("code", "kpiwatch.toml"), " and restart, before the first file."],
    [h("strong", "Give it history. "), "Two days are enough to begin, and a few weeks are better. An export needs a time, an element and some KPIs, and no editing."],
    [h("strong", "Keep it fed. "), "Have each new export put in ", h("code", inbox), ", or sent to ", h("code", "api/v1/measurements"), ". It can also ask Prometheus."],
  ];

  function show() {
    const { waiting_for: reason, problems, files_in_inbox: files } = context.status;
    const failures = Object.values(problems).map((problem) => h("span.problem", " ", problem));
    fill(waiting, reason ?? "Learning from the data. The overview opens when that is done.", files > 0 && " Files are waiting in the inbox.", failures);
  }

  const more = h("p.note", "Files that were set aside are listed under ", h("a", { href: "#health" }, "Health"), ".");
  const card = h("section.card.welcome", h("h2", "Nothing has been judged yet"), waiting, uploader(), h("ol", steps.map((step) => h("li", step))), h("br"), more);
  return { node: h("div", card), show };
}
