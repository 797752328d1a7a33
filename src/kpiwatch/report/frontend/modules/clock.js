// Time in the network's zone, whatever the browser's is. Instants are seconds since 1970.

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const TICK_STEPS = [
  ...[1, 5, 15, 30].map((minutes) => minutes * MINUTE),
  ...[1, 3, 6, 12].map((hours) => hours * HOUR),
  ...[1, 2, 4, 7, 14].map((days) => days * DAY),
];
const FIRST_MONDAY = 4 * DAY;

export function parseInstant(iso) {
  return Date.parse(iso) / 1000;
}

export class Clock {
  #offsets;
  #latest;

  /** A day far from `latest` is named with its year. */
  constructor(timeZone, latest) {
    this.#latest = latest;
    this.#offsets = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  }

  /** "2025-03-04T14:00", as a `datetime-local` input has it. */
  toInput(instant) {
    return this.#wall(instant).toISOString().slice(0, 16);
  }

  fromInput(text) {
    return this.#instant(parseInstant(`${text}Z`));
  }

  time(instant) {
    return this.toInput(instant).slice(11);
  }

  day(instant) {
    const wall = this.#wall(instant);
    return `${wall.getUTCDate()} ${MONTHS[wall.getUTCMonth()]}`;
  }

  date(instant) {
    return `${this.day(instant)} ${this.#wall(instant).getUTCFullYear()}`;
  }

  briefly(instant) {
    const isFar = Math.abs(this.#latest - instant) > 300 * DAY;
    return `${isFar ? this.date(instant) : this.day(instant)} ${this.time(instant)}`;
  }

  moment(instant) {
    return `${this.#weekday(instant)} ${this.date(instant)} ${this.time(instant)}`;
  }

  span(start, end) {
    const sameDay = this.date(start) === this.date(end);
    return `${this.moment(start)} – ${sameDay ? this.time(end) : this.moment(end)}`;
  }

  /** At most about `most` instants that fall on round local times. */
  ticks(start, end, most) {
    const spacing = (end - start) / Math.max(1, most);
    const step = TICK_STEPS.find((seconds) => seconds >= spacing);
    const [first, last] = [start, end].map((instant) => instant + this.#offset(instant));
    const walls = step ? multiples(first, last, step) : monthStarts(first, last, spacing);
    const instants = new Set(walls.map((wall) => this.#instant(wall)));
    return [...instants].filter((instant) => instant >= start && instant <= end);
  }

  tickLabels(ticks) {
    const spacing = ticks.length > 1 ? ticks[1] - ticks[0] : Infinity;
    return ticks.map((tick) => {
      if (spacing >= 27 * DAY) return this.date(tick);
      if (spacing >= 3 * DAY) return this.day(tick);
      if (this.time(tick) !== "00:00") return this.time(tick);
      return `${this.#weekday(tick)} ${this.day(tick)}`;
    });
  }

  #weekday(instant) {
    return WEEKDAYS[this.#wall(instant).getUTCDay()];
  }

  #offset(instant) {
    const [, sign, hours, minutes] = /([+-])(\d\d):(\d\d)/.exec(this.#offsets.format(instant * 1000)) ?? [];
    return sign ? Number(`${sign}1`) * (hours * HOUR + minutes * MINUTE) : 0;
  }

  /** A date whose UTC fields are what the network's clocks showed. */
  #wall(instant) {
    return new Date((instant + this.#offset(instant)) * 1000);
  }

  #instant(wall) {
    return wall - this.#offset(wall - this.#offset(wall));
  }
}

function multiples(first, last, step) {
  const start = Math.ceil((first - FIRST_MONDAY) / step) * step + FIRST_MONDAY;
  const length = Math.floor((last - start) / step) + 1;
  return Array.from({ length }, (_, index) => start + index * step);
}

function monthStarts(first, last, spacing) {
  const wanted = spacing / (30 * DAY);
  const step = [1, 2, 3, 6].find((months) => months >= wanted) ?? 12 * Math.ceil(wanted / 12);
  const year = new Date(first * 1000).getUTCFullYear();
  const starts = [];
  for (let month = 0; Date.UTC(year, month) / 1000 <= last; month += step) {
    starts.push(Date.UTC(year, month) / 1000);
  }
  return starts;
}
