// Small pieces that several views use.

import { fill, h } from "kpiwatch/dom.js";
import { count, label } from "kpiwatch/format.js";

/** Each severity has its own shape and its name, as well as a colour. */
export function severityBadge(severity) {
  return h(`span.severity.${severity}`, label(severity));
}

export function emptyState(title, explanation, ...actions) {
  return h("div.empty", h("strong", title), h("p", explanation), actions);
}

export function legendKey(style, text) {
  return h("span.key", h(`i.swatch.${style}`), text);
}

/** Says so when the page holds only the top of a list. `file` has the rest. */
export function cutNotice(shown, total, file) {
  if (shown >= total) return null;
  const rest = file ? ` All are in ${file}.` : "";
  return h("p.note.cut", `This page holds the first ${count(shown)} of ${count(total)}.${rest}`);
}

export function searchBox(placeholder, oninput) {
  return h("input.search", { type: "search", placeholder, "aria-label": placeholder, oninput });
}

/** A test for whether a lower-case text holds every word of the query. */
export function wordMatcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.includes(word));
}

/** A list of names that starts short and unfolds. */
export function nameList(names, shownAtFirst, draw = (name) => name) {
  const list = h("ul.names");
  const show = (most) => fill(list, names.slice(0, most).map((name) => h("li", draw(name))));
  const unfold = () => show(names.length).focus({ preventScroll: true });
  list.tabIndex = -1;
  show(shownAtFirst);
  if (names.length > shownAtFirst) {
    const more = `Show ${count(names.length - shownAtFirst)} more`;
    list.append(h("li.more", h("button.quiet", { onclick: unfold }, more)));
  }
  return list;
}
