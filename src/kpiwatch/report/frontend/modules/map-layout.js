// Where an element's neighbours go on its map, in pixels from the element, with north up.

const KILOMETRES_PER_DEGREE = 111.195;
const LEAST_REACH_KILOMETRES = 0.2; // for when all are on the element's own site
const [LEAST_RADIUS, MOST_RADIUS] = [8.5, 17];
const GAP = 3;
const FAN_ROOM = 32; // between the furthest site and the frame
const SPREADING_ROUNDS = 200;
export const SUBJECT_RADIUS = 9;

/**
 * A mark is `{ index, site, x, y, radius }`. `site` is the true position; the mark leaves it only
 * to make room for others. All lie within `half` pixels of the middle, both ways.
 */
export function layOut(subject, neighbours, half) {
  const placed = [...neighbours.keys()].filter((index) => hasPosition(neighbours[index]));
  const offsets = placed.map((index) => kilometresFrom(subject, neighbours[index]));
  const reach = Math.max(LEAST_REACH_KILOMETRES, ...offsets.flat().map(Math.abs));
  const pixelsPerKilometre = (half - FAN_ROOM) / reach;
  const heaviest = Math.max(...neighbours.map(({ weight }) => weight));

  const sites = new Map();
  const marks = placed.map((index, at) => {
    const [x, y] = offsets[at].map((kilometres) => Math.round(kilometres * pixelsPerKilometre));
    const site = sites.get(`${x} ${y}`) ?? { x, y, marks: [] };
    const size = Math.sqrt(neighbours[index].weight / heaviest) || 0;
    const mark = { index, site, x, y, radius: Math.max(LEAST_RADIUS, MOST_RADIUS * size) };
    site.marks.push(mark);
    sites.set(`${x} ${y}`, site);
    return mark;
  });
  sites.forEach(fanOut);
  const dots = [...sites.values()].filter((site) => site.marks.length > 1);
  spread(marks, [{ x: 0, y: 0, radius: SUBJECT_RADIUS + GAP }, ...dots], half);
  return { marks, sites: [...sites.values()], pixelsPerKilometre };
}

export function hasPosition({ latitude, longitude }) {
  return latitude != null && longitude != null;
}

/** East and south, on a plane that touches the earth at `origin`. */
export function kilometresFrom(origin, { latitude, longitude }) {
  const east = ((longitude - origin.longitude + 540) % 360) - 180; // across the date line too
  const degrees = [east * Math.cos((origin.latitude * Math.PI) / 180), origin.latitude - latitude];
  return degrees.map((each) => each * KILOMETRES_PER_DEGREE);
}

/** The cells of one site form a ring around it, with a gap towards the element. */
function fanOut({ x, y, marks }) {
  const isOwn = x === 0 && y === 0;
  if (marks.length === 1 && !isOwn) return;
  const girth = marks.reduce((sum, { radius }) => sum + 2 * radius + GAP, 0);
  const inwards = Math.atan2(-y, -x);
  let passed = 0;
  for (const mark of marks) {
    const width = 2 * mark.radius + GAP;
    const angle = inwards + (2 * Math.PI * (passed + width / 2)) / girth;
    const ring = Math.max(girth / (2 * Math.PI), mark.radius + 2 * GAP + (isOwn ? SUBJECT_RADIUS : 0));
    mark.x += ring * Math.cos(angle);
    mark.y += ring * Math.sin(angle);
    passed += width;
  }
}

/** Sites can be as close as their rings are wide, so what still overlaps is pushed apart. */
function spread(marks, fixed, half) {
  for (let round = 0; round < SPREADING_ROUNDS; round++) {
    for (const mark of marks) {
      for (const other of [...marks, ...fixed]) if (other !== mark) giveWay(mark, other);
      const limit = half - mark.radius;
      for (const axis of ["x", "y"]) mark[axis] = Math.max(-limit, Math.min(limit, mark[axis]));
    }
  }
}

function giveWay(mark, { x, y, radius = 0 }) {
  const overlap = mark.radius + radius + GAP - Math.hypot(mark.x - x, mark.y - y);
  if (overlap <= 0) return;
  const angle = Math.atan2(mark.y - y, mark.x - x) + 0.1; // askew, or marks in one line would stay in it
  mark.x += (overlap / 2) * Math.cos(angle);
  mark.y += (overlap / 2) * Math.sin(angle);
}
