// An element among the neighbours that it was compared with. There are no tiles, so it works offline.

import { h, svg } from "kpiwatch/dom.js";
import { distance, fixed, plural } from "kpiwatch/format.js";
import { layOut, SUBJECT_RADIUS } from "kpiwatch/map-layout.js";

const HALF = 170; // of the map's side
const MARGIN = 24; // for the scale bar and the north arrow
const LONGEST_BAR = 110;

/** `tints` has a class for each neighbour. Gives the `node`, and each neighbour's `shapes` in it. */
export function neighbourMap(subject, neighbours, tints) {
  const { marks, sites, pixelsPerKilometre } = layOut(subject, neighbours, HALF - MARGIN);
  const ties = marks.map((mark) => tie(mark, tints[mark.index]));
  const markers = marks.map((mark) => marker(mark, neighbours[mark.index], tints[mark.index]));
  const name = `Map of ${subject.element} and ${plural(marks.length, "neighbour")}`;
  const map = svg(
    "svg",
    { viewBox: `${-HALF} ${-HALF} ${2 * HALF} ${2 * HALF}`, role: "img", "aria-label": name },
    ties,
    sites.map(({ x, y }) => svg("circle", { class: "site", cx: x, cy: y, r: 2.5 })),
    diamond(subject.element),
    markers,
    bearings(pixelsPerKilometre),
  );
  const unplaced = neighbours.length - marks.length;
  const key = [
    `The diamond is ${subject.element}. A larger circle has more weight. `,
    "Cells that share a site stand around its dot.",
    unplaced > 0 && ` Not shown, for lack of a position: ${plural(unplaced, "neighbour")}.`,
  ];
  const shapes = new Map(marks.map(({ index }, at) => [index, [ties[at], markers[at]]]));
  return { node: h("figure.map", map, h("p.note", key)), shapes };
}

function tie({ site, x, y, radius }, tint) {
  const points = `0,0 ${site.x},${site.y} ${x},${y}`;
  return svg("polyline", { class: `tie ${tint}`, points, "stroke-width": radius / 6 });
}

function marker({ index, x, y, radius }, { element, weight }, tint) {
  return svg(
    "g",
    { class: `marker ${tint}` },
    svg("title", {}, `${element}: ${fixed(100 * weight, 1)}%`),
    svg("circle", { cx: x, cy: y, r: radius }),
    svg("text", { x, y }, index + 1),
  );
}

function diamond(element) {
  const size = SUBJECT_RADIUS + 1;
  const points = `0,${-size} ${size},0 0,${size} ${-size},0`;
  return svg("polygon", { class: "subject", points }, svg("title", {}, element));
}

export function bearings(pixelsPerKilometre) {
  const longest = LONGEST_BAR / pixelsPerKilometre;
  const power = 10 ** Math.floor(Math.log10(longest));
  const kilometres = power * ([5, 2].find((digit) => digit * power <= longest) ?? 1);
  const [length, edge] = [kilometres * pixelsPerKilometre, HALF - 12];
  return svg(
    "g",
    { class: "bearings" },
    svg("path", { class: "bar", d: `M${-edge},${edge - 5}v5h${length}v-5` }),
    svg("text", { x: length - edge + 6, y: edge + 1 }, distance(kilometres)),
    svg("path", { d: `M${edge},${14 - edge}v-18m-4,6l4,-6l4,6` }),
    svg("text", { x: edge, y: 27 - edge, "text-anchor": "middle" }, "N"),
  );
}
