// Where elements are, among those around them. There are no tiles, so it needs no other server.

import { h, svg } from "kpiwatch/dom.js";
import { plural } from "kpiwatch/format.js";
import { kilometresFrom } from "kpiwatch/map-layout.js";
import { bearings } from "kpiwatch/neighbour-map.js";
import { legendKey } from "kpiwatch/widgets.js";
import { fragment } from "console/address.js";

const [HALF, MARGIN] = [170, 52];
const LEAST_REACH_KILOMETRES = 0.3;
const HALF_BEAM = 36; // degrees
const MOST_NAMES = 14;
const [LETTER_WIDTH, LINE_HEIGHT] = [5.6, 11];

/** `cells` have `element`, `site`, `sector`, a position, an `azimuth` if known, and `is_affected`. */
export function footprint({ cells, unplaced }, marked = "Affected") {
  const middle = (key) => (Math.min(...cells.map(key)) + Math.max(...cells.map(key))) / 2;
  const offsets = cells.map((cell) => kilometresFrom(cells[0], cell));
  const centre = [0, 1].map((axis) => middle((_, index) => offsets[index][axis]));
  const reach = Math.max(LEAST_REACH_KILOMETRES, ...offsets.flatMap((own) => own.map((each, axis) => Math.abs(each - centre[axis]))));
  const scale = (HALF - MARGIN) / reach;
  const placed = cells.map((cell, index) => ({ ...cell, at: offsets[index].map((each, axis) => Math.round(scale * (each - centre[axis]))) }));
  const sites = [...Map.groupBy(placed, ({ latitude, longitude }) => `${latitude} ${longitude}`).values()];
  sites.sort((one, other) => one.some(isAffected) - other.some(isAffected));
  const radius = Math.max(sites.length <= MOST_NAMES ? 12 : 4, Math.min(20, usualGap(sites.map(([{ at }]) => at)) / 2.2));
  const map = svg(
    "svg",
    { viewBox: `${-HALF} ${-HALF} ${2 * HALF} ${2 * HALF}`, role: "img", "aria-label": `Map of ${plural(cells.filter(isAffected).length, "element")} and those nearby` },
    sites.map((own) => site(own, radius)),
    names(sites, radius),
    bearings(scale),
  );
  const isDirected = cells.some(({ azimuth }) => azimuth != null);
  const key = [
    isDirected ? "A wedge points the way its sector does, with a ring for each cell." : "Directions need a column azimuth in the table of elements.",
    unplaced > 0 && ` Not shown: ${plural(unplaced, "element")}.`,
  ];
  const legend = h(isDirected ? "div.legend" : "div.legend.round", legendKey("affected", `${marked} (filled)`), legendKey("unaffected", "Others"));
  return h("figure.map.footprint", map, legend, h("p.note", key));
}

const isAffected = (cell) => cell.is_affected;

/** The lower quartile of the distances from each point to the nearest other. */
function usualGap(points) {
  const gap = (own) => Math.min(...points.filter((other) => other !== own).map(([x, y]) => Math.hypot(x - own[0], y - own[1])));
  return points.map(gap).sort((one, other) => one - other)[points.length >> 2];
}

/** The affected sites come last, and are named first. A name that would cover anything is left out. */
function names(sites, radius) {
  const taken = sites.map(([{ at: [x, y] }]) => ({ x, y, width: 1.4 * radius, height: 1.4 * radius }));
  const covers = (one, other) => 2 * Math.abs(one.x - other.x) < one.width + other.width && 2 * Math.abs(one.y - other.y) < one.height + other.height;
  const wanted = sites.length <= MOST_NAMES ? sites : sites.filter((own) => own.some(isAffected));
  return wanted.length <= MOST_NAMES && wanted.toReversed().map(([{ site: name, element, at: [x, y] }]) => {
    const text = name ?? element;
    const boxes = [1, -1].map((side) => ({ x, y: y + side * (radius + 0.6 * LINE_HEIGHT), width: LETTER_WIDTH * text.length, height: LINE_HEIGHT }));
    const free = boxes.find((box) => !taken.some((other) => covers(box, other)));
    if (free) taken.push(free);
    return free && svg("text", { class: "name", x, y: free.y }, text);
  });
}

/** Cells of no known direction are whole rings, so that the map claims none. */
function site(cells, radius) {
  const sectors = [...Map.groupBy(cells, ({ azimuth }) => azimuth)];
  sectors.sort(([one], [other]) => (one == null) - (other == null));
  const hasWedges = sectors.length > 1 || sectors[0][0] != null;
  const shapes = sectors.flatMap(([azimuth, own]) => {
    const reach = azimuth == null && hasWedges ? radius / 3 : radius;
    const shape = (cell, ring) => {
      const outer = (reach * (ring + 1.5)) / (own.length + 0.5);
      const style = { class: cell.is_affected ? "cell affected" : "cell" };
      const drawn = azimuth == null ? svg("circle", { ...style, r: outer }) : svg("path", { ...style, d: wedge(azimuth, outer) });
      return svg("a", { href: fragment("element", cell.element), tabindex: -1 }, svg("title", {}, cell.element), drawn);
    };
    return own.map(shape).reverse();
  });
  return svg("g", { transform: `translate(${cells[0].at})` }, shapes);
}

function wedge(azimuth, radius) {
  const point = (degrees) => [Math.sin, (angle) => -Math.cos(angle)].map((of) => (radius * of((degrees * Math.PI) / 180)).toFixed(1));
  return `M0,0L${point(azimuth - HALF_BEAM)}A${radius},${radius} 0 0 1 ${point(azimuth + HALF_BEAM)}Z`;
}
