// What surrounds the pages of both the report and the console.

import { h } from "kpiwatch/dom.js";

/** `step` moves through the list of incidents, where one is shown. */
export function shortcut(event, step) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const distance = { j: 1, k: -1 }[event.key];
  if (distance) step?.(distance);
  if (event.key === "/") {
    event.preventDefault();
    document.querySelector("main > :not([hidden]) .search")?.focus();
  }
}

export function footer({ version, timezone }) {
  return h(
    "footer.note",
    h("span", `kpiwatch ${version} · All times in ${timezone}`),
    h("span", h("kbd", "j"), h("kbd", "k"), "next and previous incident", h("kbd", "/"), "search"),
  );
}
