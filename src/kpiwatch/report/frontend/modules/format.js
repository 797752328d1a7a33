// Numbers, durations and names as people read them.

const LOCALE = "en-US";

export function count(value) {
  return value.toLocaleString(LOCALE);
}

export function plural(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  if (size >= 1e6) return compact(value, digits);
  if (size >= 10 ** digits) return count(Math.round(value));
  return (value || 0).toLocaleString(LOCALE, { maximumSignificantDigits: digits });
}

/** With SI prefixes: beside a volume, "B" for billions would be read as bytes. */
export function compact(value, digits) {
  const text = value.toLocaleString(LOCALE, { notation: "compact", maximumSignificantDigits: digits });
  return text.replace("K", "k").replace("B", "G");
}

/** Two numbers, with as many digits as it takes to tell them apart. */
export function pair(first, second) {
  const digits = [4, 5, 6].find((tried) => number(first, tried) !== number(second, tried));
  return [number(first, digits), number(second, digits)];
}

export function signed(value, digits = 3) {
  if (value == null) return "–";
  return (value > 0 ? "+" : value < 0 ? "−" : "") + number(Math.abs(value), digits);
}

/** For a column whose decimal points should line up. */
export function fixed(value, decimals, signDisplay = "negative") {
  if (value == null) return "–";
  const options = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay };
  return value.toLocaleString(LOCALE, options).replace("-", "−");
}

export function percent(share, digits = 3) {
  return share == null ? "–" : `${number(100 * share, digits)}%`;
}

export function distance(kilometres) {
  if (kilometres == null) return "–";
  const metres = Math.round(1000 * kilometres);
  return metres < 1000 ? `${metres} m` : `${number(kilometres, 3)} km`;
}

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  const parts = [
    [Math.floor(minutes / 1440), "d"],
    [Math.floor(minutes / 60) % 24, "h"],
    [minutes % 60, "min"],
  ].filter(([amount]) => amount > 0);
  return parts.slice(0, 2).map(([amount, unit]) => `${count(amount)} ${unit}`).join(" ") || "0 min";
}

/** "repeat_offender" as "Repeat offender". */
export function label(name) {
  return name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
}
