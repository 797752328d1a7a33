// Elements by KPIs: how far off each was. The figure is in every cell, so the colour only guides the eye.

import { h } from "kpiwatch/dom.js";
import { count, fixed } from "kpiwatch/format.js";
import { fragment } from "console/address.js";
import { section } from "console/controls.js";

const [CALM_SIGMAS, FULL_SIGMAS, DEEPEST] = [2, 15, 0.55];
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/** It is one tab stop. `onChoice` is given an element and a KPI. */
export function heatMap({ elements, kpis, sigmas, element_count: total, is_recent: isRecent }, described, onChoice) {
  if (!sigmas.flat().some((each) => each != null)) return null;
  const cells = elements.map((element, row) =>
    kpis.map((kpi, column) => cell(sigmas[row][column], described.get(kpi), `${kpi} of ${element}`, () => onChoice(element, kpi))),
  );
  cells[0][0].tabIndex = 0;

  function onkeydown(event) {
    const row = cells.findIndex((own) => own.includes(event.target));
    if (row < 0 || !MOVES[event.key]) return;
    event.preventDefault();
    const [down, across] = MOVES[event.key];
    cells[row + down]?.[cells[row].indexOf(event.target) + across]?.focus();
  }

  const breakable = (name) => name.split(/(?<=[_.\s])/).flatMap((word) => [word, h("wbr")]);
  const line = (element, row) =>
    h("tr", h("th", { scope: "row" }, h("a", { href: fragment("element", element), tabindex: -1 }, element)), cells[row].map((own) => h("td", own)));
  const head = h("thead", h("tr", h("td"), kpis.map((kpi) => h("th", { scope: "col" }, breakable(kpi)))));
  const cut = total > elements.length ? `The worst ${elements.length} of ${count(total)}. ` : "";
  const note = `${cut}Mean sigmas${isRecent ? " in its last days" : ""}; bold is harmful. Choose one for its chart`;
  return section("Elements by KPI", note, h("div.table.heat", { onkeydown }, h("table", head, h("tbody", elements.map(line)))));
}

function cell(sigmas, kpi, name, onclick) {
  const size = Math.abs(sigmas ?? 0);
  const isHarmful = !kpi || kpi.bad_direction === "both" || sigmas > 0 === (kpi.bad_direction === "high");
  const style = size < CALM_SIGMAS ? "calm" : isHarmful ? "harmful" : "harmless";
  const text = fixed(sigmas, size < 10 ? 1 : 0, "exceptZero");
  const node = h(`button.${style}`, { onclick, tabindex: -1, title: name, "data-key": name, "aria-label": `${name}: ${sigmas == null ? "no value" : `${text} sigmas`}` }, text);
  if (size >= CALM_SIGMAS) node.style.setProperty("--strength", DEEPEST * Math.sqrt(Math.min(size / FULL_SIGMAS, 1)));
  return node;
}
