// Search, severity and kind.

import { h } from "kpiwatch/dom.js";
import { count, label } from "kpiwatch/format.js";
import { KINDS } from "kpiwatch/incident.js";
import { searchBox, wordMatcher } from "kpiwatch/widgets.js";

export function incidentFilters(incidents, severities, onChange) {
  const search = searchBox("Element, KPI or id", onChange);
  const severity = choice(incidents, "severity", severities, onChange);
  const kind = choice(incidents, "kind", Object.keys(KINDS), onChange);
  return {
    node: h("div.toolbar", search, severity, kind),
    clear() {
      search.value = severity.value = kind.value = "";
    },
    /** The incidents that pass, and that overlap `range` and touch `group` where these are given. */
    apply(range, group) {
      const matches = wordMatcher(search.value);
      return incidents.filter(
        (incident) =>
          ["", incident.severity].includes(severity.value) &&
          ["", incident.kind].includes(kind.value) &&
          (!range || (incident.span[0] < range[1] && incident.span[1] > range[0])) &&
          (!group || incident.groups.includes(group.id)) &&
          matches(incident.text),
      );
    },
  };
}

function choice(incidents, field, values, onchange) {
  const options = values.map((value) => {
    const found = incidents.filter((incident) => incident[field] === value).length;
    return found > 0 && h("option", { value }, `${label(value)} (${count(found)})`);
  });
  const any = h("option", { value: "" }, `Any ${field}`);
  return h("select", { "aria-label": label(field), onchange }, any, options);
}
