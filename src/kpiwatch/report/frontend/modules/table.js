// Tables and paging, so that no list ever puts more than a page of rows in the document.

import { fill, h } from "kpiwatch/dom.js";
import { count } from "kpiwatch/format.js";
import { emptyState, searchBox, wordMatcher } from "kpiwatch/widgets.js";

const PAGE_ROWS = 100;

/** Columns are `{ title, cell(row), numeric, hint }`. */
export function table(columns, rows) {
  const align = (column) => (column.numeric ? "numeric" : null);
  const heading = (column) =>
    h("th", { scope: "col", class: align(column), title: column.hint }, column.title);
  const line = (row) =>
    h("tr", columns.map((column) => h("td", { class: align(column) }, column.cell(row))));
  const head = h("thead", h("tr", columns.map(heading)));
  return h("div.table", h("table", head, h("tbody", rows.map(line))));
}

/** Calls `render` with one page of the items given to `show`, and again when a page is turned. */
export function pager(render) {
  let [items, first] = [[], 0];
  const status = h("span", { role: "status" });
  const turn = (pages) => () => show(items, first + pages * PAGE_ROWS);
  const previous = h("button", { onclick: turn(-1) }, "Previous");
  const next = h("button", { onclick: turn(1) }, "Next");

  function show(all, position = 0) {
    items = all;
    first = position - (position % PAGE_ROWS);
    const stop = Math.min(first + PAGE_ROWS, items.length);
    const range = items.length > PAGE_ROWS ? `${count(first + 1)}–${count(stop)} of ` : "";
    status.textContent = range ? range + count(items.length) : `${count(items.length)} shown`;
    previous.disabled = first === 0;
    next.disabled = stop === items.length;
    previous.hidden = next.hidden = items.length <= PAGE_ROWS;
    render(items.slice(first, stop));
  }

  return { node: h("div.pager", status, previous, next), show };
}

export function searchableTable(columns, rows, placeholder) {
  const texts = rows.map((row) => Object.values(row).flat().join(" ").toLowerCase());
  const body = h("div");
  const nothing = emptyState("Nothing matches", "Try fewer or shorter words.");
  const pages = pager((page) => fill(body, page.length ? table(columns, page) : nothing));
  const search = searchBox(placeholder, () => {
    const matches = wordMatcher(search.value);
    pages.show(rows.filter((_, index) => matches(texts[index])));
  });
  pages.show(rows);
  return h("div", h("div.toolbar", search, pages.node), body);
}
