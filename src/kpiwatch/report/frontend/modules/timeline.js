// The whole run at a glance, and the control that chooses a stretch of it and an area or host.

import uPlot from "uplot";
import { h } from "kpiwatch/dom.js";
import { count, duration } from "kpiwatch/format.js";
import { groupLanes, groupName } from "kpiwatch/group-lanes.js";
import { createPlot, markSpan, shade, themed } from "kpiwatch/plot.js";
import { colour } from "kpiwatch/theme.js";
import { legendKey } from "kpiwatch/widgets.js";

const PRIORITY = "A level from 1 to 5, summed over every KPI of every element out of its usual range";

/**
 * Calls `onChoice` with a range, `[start, end]`, and a group. Either is null when not chosen.
 * `extra` is a further control, and `few` how many lanes show at first.
 */
export function timeline(network, groups, { clock, run, signal, extra, few }, onChoice) {
  let [series, range, group, marked] = [network, null, null, null];
  const host = h("div.plot", { role: "img", "aria-label": "Priority and alarms over time" });
  const readout = h("span.readout");
  const controls = rangeControls(clock, run, choose);
  const lanes = groups && groupLanes(groups, (chosen) => choose(range, chosen), few);
  const windows = maintenanceSpans(network);

  function choose(newRange, newGroup = group) {
    show(newRange, newGroup);
    onChoice(range, group);
  }

  function show(newRange, newGroup) {
    if (newGroup !== group) {
      series = newGroup ? { ...groups, ...newGroup } : network;
      plot.setData(columns(series));
      readout.textContent = hint();
    }
    [range, group] = [newRange, newGroup];
    controls.show(range);
    lanes?.show(group, range);
    drawSelection(plot, range);
  }

  function hint() {
    const binned = `Peaks per ${duration(series.periods_per_bin * run.step_seconds)}. `;
    return `${series.periods_per_bin > 1 ? binned : ""}Drag to filter the list.`;
  }

  function dragged({ select }) {
    if (select.width < 3) return drawSelection(plot, range);
    const edgeAt = (position) => plot.posToIdx(position);
    const first = Math.min(edgeAt(select.left), series.edges.length - 2);
    const last = Math.max(edgeAt(select.left + select.width), first + 1);
    choose([series.edges[first], series.edges[last]]);
  }

  function drawBackground(drawn) {
    const stripes = hatching(drawn.ctx);
    for (const [start, end] of windows) shade(drawn, start, end, stripes);
  }

  function drawForeground(drawn) {
    if (marked) markSpan(drawn, ...marked);
    drawSelection(drawn, range);
  }

  const hooks = {
    setSelect: [dragged],
    drawClear: [drawBackground],
    draw: [drawForeground],
    setCursor: [(drawn) => (readout.textContent = describeBin(drawn, series, groups, clock) ?? hint())],
  };
  const plot = createPlot(host, { ...appearance(), clock, signal, hooks }, columns(series));
  plot.over.addEventListener("dblclick", () => choose(null));
  readout.textContent = hint();

  const legend = h(
    "div.legend",
    h("span", { title: PRIORITY }, legendKey("priority", "Summed priority")),
    legendKey("alarms", "Alarms"),
    legendKey("span", "Selected incident"),
    windows.length > 0 && legendKey("maintenance", "Maintenance"),
  );
  const header = h("header", legend, readout, controls.node, extra);
  return {
    node: h("section.card.timeline", header, h("div.beside", lanes?.controls, host), lanes?.nodes),
    show,
    clear: () => choose(null, null),
    mark(span) {
      marked = span;
      plot.redraw(false);
    },
  };
}

function appearance() {
  const steps = { paths: uPlot.paths.stepped({ align: 1 }), points: { show: false }, width: 1 };
  return {
    height: 104,
    padding: [6, 16, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { x: true, setScale: false } },
    scales: { y: { range: (_, __, highest) => [0, Math.max(4, highest * 1.05)] } },
    series: [
      {},
      { ...steps, stroke: themed("priority"), fill: themed("priority-fill") },
      { ...steps, width: 0, fill: themed("maintenance") },
      { ...steps, stroke: themed("text") },
    ],
  };
}

/** Each value holds from its edge to the next, so the last is repeated at the final edge. */
function columns({ edges, priority, alarms, maintenance }) {
  const during = (wanted) => priority.map((value, bin) => (maintenance[bin] === wanted ? value : 0));
  return [edges, ...[during(0), during(1), alarms].map((values) => [...values, values.at(-1)])];
}

function describeBin(plot, { edges, priority, alarms, maintenance, leaders }, groups, clock) {
  if (plot.cursor.idx == null) return null;
  const instant = plot.posToVal(plot.cursor.left + 0.01, "x");
  const nearest = plot.cursor.idx;
  const bin = Math.min(edges[nearest] > instant ? nearest - 1 : nearest, priority.length - 1);
  const figures = `priority ${count(priority[bin])}, alarms ${count(alarms[bin])}`;
  const leader = groups?.rows.find(({ id }) => id === leaders?.[bin]);
  const where = leader ? `, most in ${groupName(leader, groups.by)}` : "";
  return `${clock.moment(edges[bin])}: ${figures}${where}${maintenance[bin] ? ", maintenance" : ""}`;
}

function maintenanceSpans({ edges, maintenance }) {
  const spans = [];
  maintenance.forEach((inWindow, bin) => {
    if (inWindow && maintenance[bin - 1]) spans.at(-1)[1] = edges[bin + 1];
    else if (inWindow) spans.push([edges[bin], edges[bin + 1]]);
  });
  return spans;
}

function hatching(context) {
  const size = Math.round(6 * uPlot.pxRatio);
  const tile = h("canvas", { width: size, height: size });
  const pen = tile.getContext("2d");
  pen.strokeStyle = colour("maintenance");
  pen.lineWidth = 0.7 * uPlot.pxRatio;
  pen.moveTo(0, size);
  pen.lineTo(size, 0);
  pen.stroke();
  return context.createPattern(tile, "repeat");
}

function drawSelection(plot, range) {
  const [left, right] = range ? range.map((instant) => plot.valToPos(instant, "x")) : [0, 0];
  const height = range ? plot.bbox.height / uPlot.pxRatio : 0;
  plot.setSelect({ left, width: right - left, top: 0, height }, false);
}

/** The keyboard's way to do what dragging does. */
function rangeControls(clock, run, choose) {
  const whole = [run.start, run.end];
  const [min, max] = whole.map((instant) => clock.toInput(instant));
  const inputs = ["From", "To"].map((name) =>
    h("input", { type: "datetime-local", "aria-label": name, min, max, onchange: typed }),
  );
  const reset = h("button", { onclick: () => choose(null) }, "All");

  function typed() {
    if (!inputs.every((input) => input.value && input.validity.valid)) return;
    const [start, end] = inputs.map((input) => clock.fromInput(input.value));
    if (start < end) choose([start, end]);
  }

  function show(range) {
    (range ?? whole).forEach((instant, index) => {
      // Writing to an input, even what it holds, would interrupt the typing in it.
      const text = clock.toInput(instant);
      if (inputs[index].value !== text) inputs[index].value = text;
    });
    reset.disabled = !range;
  }

  show(null);
  return { node: h("div.range", inputs[0], "to", inputs[1], reset), show };
}
