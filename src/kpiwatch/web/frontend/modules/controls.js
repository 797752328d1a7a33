// What the console's views share: buttons that act, forms, and redrawing that keeps the reader's place.

import { parseInstant } from "kpiwatch/clock.js";
import { fill, h } from "kpiwatch/dom.js";
import { duration } from "kpiwatch/format.js";
import { Refusal } from "console/api.js";

export const DAY = 86400;
const TOAST_SECONDS = 6;
export const toast = h("div.toast", { role: "alert" });
let fading;

export function say(text, failed = false) {
  toast.classList.toggle("failed", failed);
  toast.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => fill(toast), 1000 * TOAST_SECONDS * (failed ? 2 : 1));
}

/** Anything but a refusal, a lost connection or a request given up is a bug, and is thrown on. */
export function explain(error) {
  if (error.name === "AbortError") return null;
  if (error instanceof Refusal) return error.message;
  if (error instanceof TypeError && /fetch|network|load failed/i.test(error.message)) return "The monitor does not answer.";
  throw error;
}

/** A handler that says how its request went. */
export function attempt(action, done) {
  return async (event) => {
    event?.preventDefault();
    try {
      await action(event);
      if (done) say(done);
    } catch (error) {
      const message = explain(error);
      if (message) say(message, true);
    }
  };
}

/** As `fill`, but the control that had the focus has it again: the one with the same `data-key`. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, children);
  if (key) [...node.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus({ preventScroll: true });
  return node;
}

/**
 * A node that `show(data)` draws only when the data has changed, so that updates leave zoom and
 * scrolling alone. `draw` is given a signal that ends with its drawing.
 */
export function region(selector, draw, until) {
  const node = h(selector);
  let [shown, drawing] = [undefined, null];
  until.addEventListener("abort", () => drawing?.abort());
  function show(data) {
    if (JSON.stringify(data) === shown) return;
    shown = JSON.stringify(data);
    drawing?.abort();
    drawing = new AbortController();
    refill(node, draw(data, drawing.signal));
  }
  return { node, show };
}

/** Each call gives a signal for one round of requests, and gives up the round before. */
export function rounds(until) {
  let current = null;
  return () => {
    current?.abort();
    current = new AbortController();
    return AbortSignal.any([current.signal, until]);
  };
}

/** `choices` are `[value, text]`. */
export function segments(name, choices, chosen, onChoice) {
  const button = ([value, text]) =>
    h("button", { "aria-pressed": `${value === chosen}`, "data-key": `${name} ${value}`, onclick: () => onChoice(value) }, text);
  return h("div.segments", { role: "group", "aria-label": name }, choices.map(button));
}

export function menu(attributes, choices) {
  return h("select", attributes, choices.map(([value, text]) => h("option", { value }, text)));
}

export const field = (name, control, grows = false) => h(grows ? "label.grow" : "label", name, control);

export function figure(name, value, note) {
  return h("div", h("dt", name), h("dd", value), note && h("dd.note", note));
}

export function section(title, note, ...body) {
  return h("section", h("header", h("h3", title), note && h("span.note", note)), body);
}

/** By the monitor's clock, as the browser's may be wrong. */
export function ago(time, status) {
  if (!time) return "never";
  const seconds = parseInstant(status.now) - parseInstant(time);
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

export function briefly(time, clock) {
  return clock.briefly(parseInstant(time));
}
