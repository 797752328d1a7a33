// The timeline by area or host: one lane for each of those with the highest peaks, and the control
// that chooses one. Lanes stay legible where a curve and a colour for each group would not.

import { fill, h, svg } from "kpiwatch/dom.js";
import { count } from "kpiwatch/format.js";
import { cutNotice } from "kpiwatch/widgets.js";

const [FEW, MANY] = [5, 24];

export function groupName(group, by) {
  return group.name ?? `No ${by}`;
}

/** Calls `onChoice` with one of `groups.rows`, or with null for the whole network. */
export function groupLanes(groups, onChoice, few = FEW) {
  const { by, rows, edges } = groups;
  let [chosen, range, most] = [null, null, few];
  const picker = groupPicker(groups, onChoice);
  // The lanes are repainted and never rebuilt, so that the keyboard's focus stays where it is.
  const lanes = rows.slice(0, MANY).map(() => lane(groups, (group) => onChoice(group === chosen ? null : group)));
  const more = h("button.quiet", { onclick: unfold, hidden: rows.length <= few });
  const caption = h("p.note");

  function unfold() {
    most = most === few ? MANY : few;
    show(chosen, range);
  }

  function show(group, span) {
    [chosen, range] = [group, span];
    const ranked = rows.map((row) => ({ group: row, peak: peakWithin(row.priority, edges, range) }));
    ranked.sort((one, other) => other.peak - one.peak);
    const top = ranked.slice(0, most);
    const ofChosen = ranked.find((entry) => entry.group === chosen);
    if (ofChosen && !top.includes(ofChosen)) top[most - 1] = ofChosen;
    lanes.forEach((each, index) => each.paint(top[index], top[0].peak, chosen, range));
    picker.value = chosen?.id ?? "";
    caption.textContent = range ? "Peaks in the range" : `Peaks by ${by}`;
    more.textContent = most === few ? `Show ${lanes.length < groups.count ? "top" : "all"} ${lanes.length}` : "Show fewer";
  }

  show(null, null);
  const list = h("div.lanes", { role: "group", "aria-label": `Highest peaks by ${by}` }, lanes.map(({ node }) => node));
  return {
    controls: h("div.group-controls", picker, more, caption),
    nodes: [list, cutNotice(rows.length, groups.count, groups.file)],
    show,
  };
}

function groupPicker({ by, rows, count: total }, onChoice) {
  const order = new Intl.Collator("en", { numeric: true }).compare;
  const named = rows.map((group) => [groupName(group, by), group.id]).sort(([a], [b]) => order(a, b));
  const onchange = ({ target }) => onChoice(rows.find(({ id }) => `${id}` === target.value) ?? null);
  return h(
    "select",
    { "aria-label": `Narrow to one ${by}`, onchange },
    h("option", { value: "" }, `All ${count(total)} ${by}s`),
    named.map(([name, value]) => h("option", { value }, name)),
  );
}

function lane({ by, edges }, onPress) {
  let group = null;
  const [start, length] = [edges[0], edges.at(-1) - edges[0]];
  const across = (instant) => ((1000 * (instant - start)) / length).toFixed(2);
  const [name, figure] = [h("span.name"), h("span.peak", { title: "Highest summed priority" })];
  const [bars, band] = [svg("path"), svg("rect", { height: 1 })];
  const drawing = svg("svg", { viewBox: "0 0 1000 1", preserveAspectRatio: "none", "aria-hidden": true });
  const node = h("button.lane", { onclick: () => onPress(group) }, name, figure, fill(drawing, band, bars));

  /** All lanes share one scale, on which `highest` fills the height. */
  function paint(entry, highest, chosen, range) {
    node.hidden = !entry;
    if (!entry) return;
    group = entry.group;
    node.dataset.key = `lane ${group.name}`;
    name.textContent = name.title = groupName(group, by);
    figure.textContent = count(entry.peak);
    node.setAttribute("aria-pressed", group === chosen);
    const bar = (value, bin) => {
      const top = Math.max(0, 1 - value / highest).toFixed(2);
      return `M${across(edges[bin])} 1V${top}H${across(edges[bin + 1])}V1`;
    };
    bars.setAttribute("d", group.priority.map((value, bin) => (value ? bar(value, bin) : "")).join(""));
    const [left, right] = range ? range.map(across) : [0, 0];
    band.setAttribute("x", left);
    band.setAttribute("width", right - left);
  }

  return { node, paint };
}

function peakWithin(values, edges, range) {
  const counts = (bin) => !range || (edges[bin] < range[1] && edges[bin + 1] > range[0]);
  return values.reduce((peak, value, bin) => (value > peak && counts(bin) ? value : peak), 0);
}
