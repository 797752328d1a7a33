// What an operator does to an incident, and the record of it.

import { h } from "kpiwatch/dom.js";
import { label } from "kpiwatch/format.js";
import { fragment } from "console/address.js";
import { author, send } from "console/api.js";
import { attempt, briefly, menu, segments } from "console/controls.js";

const VERDICTS = [["real_fault", "Real fault"], ["false_alarm", "False alarm"], ["artefact", "Measurement artefact"]];
const MUTES = [["", "Mute for…"], [60, "1 hour"], [480, "8 hours"], [1440, "1 day"], [10080, "1 week"]];
const HAVE_A_LEVEL = ["degradation", "shift", "demand"];
const EVENTS = {
  accepted: "Accepted as the new baseline",
  unaccepted: "The new baseline was undone",
  unacknowledged: "The acknowledgement was taken back",
};

const pathOf = (id, part) => `incidents/${encodeURIComponent(id)}/${part}`;

export function actions(incident, clock) {
  const { id, open, feedback, acknowledged_at: acknowledged, baseline_since: accepted } = incident;
  const button = (selector, key, text, method, done, title) =>
    h(selector, { "data-key": key, title, onclick: attempt(() => send(method, pathOf(id, key)), done) }, text);
  const judge = (verdict) => attempt(() => (verdict === feedback ? send("DELETE", pathOf(id, "feedback")) : send("PUT", pathOf(id, "feedback"), { verdict })))();
  const mute = ({ target }) => send("POST", "mutes", { incident: id, minutes: Number(target.value) }).finally(() => (target.value = ""));
  const [start, end] = incident.span.map((instant) => clock.toInput(instant));
  // A window that ended now would clear its alert, and raise it again with the next period.
  const planned = fragment("health", "maintenance", { ...incident.place, start, end: open ? null : end });
  return h(
    "div.actions",
    open && !acknowledged && button("button.primary", "acknowledgement", "Acknowledge", "PUT"),
    open && acknowledged && button("button", "acknowledgement", "Unacknowledge", "DELETE"),
    segments("Feedback", VERDICTS, feedback, judge),
    open && HAVE_A_LEVEL.includes(incident.kind) && button("button", "baseline", "Accept as baseline", "PUT", "Accepted. Its elements learn their level anew.", "Take the present level for normal"),
    !open && accepted && button("button", "baseline", "Undo baseline", "DELETE", "Undone. It is being judged again."),
    incident.muted && h("a", { href: fragment("health", "alerts") }, "Its alert is muted"),
    incident.receivers.length > 0 && !incident.muted && menu({ "aria-label": "Mute its alert", "data-key": "mute", onchange: attempt(mute) }, MUTES),
    !incident.maintenance && incident.elements.length > 0 && h("a", { href: planned }, "It was planned work"),
  );
}

export function history(incident, clock) {
  const events = [{ time: incident.found_at, kind: "found" }, ...incident.history];
  const line = ({ time, kind, author: who, text }) => {
    const words = kind === "feedback" ? `Feedback: ${text ? label(text) : "taken back"}` : (text ?? EVENTS[kind] ?? label(kind));
    return h("li", h("span.note", briefly(time, clock)), h("p", who && h("strong", `${who}: `), words));
  };
  return h("ol.history", events.map(line));
}

/** It is never redrawn, so an update cannot take away what is being typed. */
export function commentForm(id) {
  const name = h("input", { name: "author", value: author(), maxlength: 100, placeholder: "Your name", "aria-label": "Your name", oninput: () => author(name.value) });
  const text = h("input", { name: "text", required: true, maxlength: 10000, autocomplete: "off", placeholder: "Add a comment", "aria-label": "Comment" });
  const post = async () => {
    await send("POST", pathOf(id, "comments"), { text: text.value });
    text.value = "";
  };
  return h("form.comment", { onsubmit: attempt(post) }, name, text, h("button", "Comment"));
}
