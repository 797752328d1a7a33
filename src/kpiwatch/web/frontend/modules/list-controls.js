// Above the list: what has changed since yesterday, the filters, and the export.

import { h } from "kpiwatch/dom.js";
import { count, label } from "kpiwatch/format.js";
import { KINDS } from "kpiwatch/incident.js";
import { searchBox } from "kpiwatch/widgets.js";
import { currentAddress, fragment } from "console/address.js";
import { addressOf } from "console/api.js";
import { menu } from "console/controls.js";

const TYPING_SECONDS = 0.25;
const CHANGES = {
  all: ["All", "In the time shown"],
  new: ["New", "Open, and begun in the last 24 hours of data"],
  ongoing: ["Ongoing", "Open since before the last 24 hours of data"],
  cleared: ["Just cleared", "Over since yesterday: in the last 24 hours of data"],
};
const CHOICES = {
  severity: ["critical", "major", "minor", "warning"],
  kind: Object.keys(KINDS),
  state: ["open", "acknowledged", "cleared", "merged", "withdrawn"],
};
const ORDERS = [["", "Open first"], ["importance", "By impact"], ["newest", "Newest first"]];

/** A new filter lets go of the incident that the address named. */
function narrow(changes) {
  location.replace(fragment("overview", "", { ...currentAddress().parameters, ...changes }));
}

export function listControls() {
  let typing;
  const search = searchBox("Element, KPI or id", () => {
    clearTimeout(typing);
    typing = setTimeout(() => search.isConnected && narrow({ search: search.value }), 1000 * TYPING_SECONDS);
  });
  const chooser = (name, title, choices) => [name, menu({ "aria-label": title, onchange: ({ target }) => narrow({ [name]: target.value }) }, choices)];
  const menus = new Map([
    ...Object.entries(CHOICES).map(([name, values]) => chooser(name, label(name), [["", label(name)], ...values.map((value) => [value, label(value)])])),
    chooser("sort", "Order", ORDERS),
  ]);
  const tiles = Object.entries(CHANGES).map(([name, [text, title]]) => {
    const total = h("strong");
    return { name, total, node: h("button", { title, onclick: () => narrow({ change: name === "all" ? null : name }) }, total, text) };
  });
  const download = h("a.button", { download: "incidents.csv", title: "All that pass the filters" }, "Export CSV");

  function show(parameters, filter, counts) {
    if (document.activeElement !== search) search.value = parameters.search ?? "";
    menus.forEach((node, name) => (node.value = parameters[name] ?? ""));
    for (const { name, total, node } of tiles) {
      total.textContent = count(counts[name]);
      node.setAttribute("aria-pressed", name === (parameters.change ?? "all"));
    }
    download.href = addressOf("incidents.csv", filter);
  }

  return {
    nodes: [
      h("div.changes", { role: "group", "aria-label": "Since yesterday" }, tiles.map(({ node }) => node)),
      h("div.toolbar", search, download, [...menus.values()]),
    ],
    filter({ search: words, severity, kind, state, change, area, site, element, sort = "urgency" }) {
      return { search: words, severity, kind, state, change, area, site, element, sort };
    },
    show,
  };
}
