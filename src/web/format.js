// Numbers, times and names for people, as the terminal shows them.

/** @typedef {number | string} Amount a string holds the digits of a number that a double would round */
/** @typedef {[number, string][]} UnitScales */

/** @type {Record<string, UnitScales>} */
const UNIT_SCALES = {
  nanoseconds: [
    [1, " ns"],
    [1e3, " µs"],
    [1e6, " ms"],
    [1e9, " s"],
    [6e10, " min"],
    [3.6e12, " h"],
    [8.64e13, " d"],
  ],
  bytes: ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].map((symbol, power) => [1024 ** power, ` ${symbol}`]),
  count: [
    [1, ""],
    [1e3, " k"],
    [1e6, " M"],
    [1e9, " G"],
    [1e12, " T"],
    [1e15, " P"],
  ],
};

/**
 * The multiple of the unit in which a value reads best: its size, and the text that follows the number.
 * @param {number} value
 * @param {string} unit it may be a quotient, such as "bytes/second"
 * @returns {[number, string]}
 */
export function unitScale(value, unit) {
  const base = unit.split("/")[0];
  const per = unit.slice(base.length).replace(/^\/second$/, "/s");
  const known = Object.hasOwn(UNIT_SCALES, base);
  const scales = known ? UNIT_SCALES[base] : UNIT_SCALES.count;
  const short = scales === UNIT_SCALES.count && Math.abs(value) < 1e5;
  const [size, symbol] = (!short && scales.findLast(([min]) => Math.abs(value) >= min)) || scales[0];
  return [size, symbol + (known || !base ? "" : ` ${base}`) + per];
}

/**
 * To three figures: `1.25 s`, `3.40 GiB`, `0.850 cores`.
 * @param {Amount | null | undefined} amount
 * @param {string} unit
 */
export function quantity(amount, unit) {
  const value = Number(amount ?? NaN);
  if (!value) return value === 0 ? "0" : "–";
  const [size, symbol] = unitScale(value, unit);
  const shown = value / size;
  const whole = Math.abs(shown) >= 99.95 || (size === 1 && Number.isInteger(shown));
  return (whole ? shown.toFixed(0) : shown.toPrecision(3)) + symbol;
}

/**
 * A change in a quantity.
 * @param {number | null} amount
 * @param {string} unit
 */
export function signed(amount, unit) {
  return amount ? (amount > 0 ? "+" : "−") + quantity(Math.abs(amount), unit) : quantity(amount, unit);
}

/**
 * Every digit, in groups of three.
 * @param {Amount} amount
 */
export function exact(amount) {
  return String(amount).replace(/\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** @param {number | null | undefined} fraction */
export function percent(fraction) {
  const value = 100 * (fraction ?? NaN);
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return "–";
  if (size > 0 && size < 0.005) return value > 0 ? "<0.01%" : ">-0.01%";
  return `${value.toFixed(size === 0 || size >= 99.995 ? 0 : size >= 9.995 && size < 99.95 ? 1 : 2)}%`;
}

/**
 * A change in share, in percentage points.
 * @param {number} fraction
 */
export function points(fraction) {
  if (!Number.isFinite(fraction)) return "–";
  return Math.abs(fraction) < 0.00005 ? "0" : `${fraction > 0 ? "+" : "−"}${Math.abs(100 * fraction).toFixed(2)} pp`;
}

/**
 * How `after` compares with `before`: `+12.0%`, `×14.2`, `new`.
 * @param {number} before
 * @param {number} after
 */
export function growth(before, after) {
  if (!before) return after ? "new" : "0%";
  const change = (after - before) / Math.abs(before);
  if (change >= 9 && before > 0) return `×${Number((change + 1).toPrecision(3))}`;
  return Math.abs(change) < 0.00005 ? "0%" : (change > 0 ? "+" : "−") + percent(Math.abs(change));
}

/**
 * A ratio of costs, as the command line writes it.
 * @param {number | null} ratio
 */
export function ratioText(ratio) {
  if (!ratio) return ratio === 0 ? "gone" : "new";
  return `×${ratio >= 100 ? Math.round(ratio) : Number(ratio.toPrecision(ratio >= 1 ? 3 : 2))}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * To the minute, in UTC.
 * @param {string | number} time RFC 3339, or milliseconds from 1970
 */
export function minute(time) {
  return new Date(time).toISOString().slice(0, 16).replace("T", " ");
}

/**
 * @param {string} first
 * @param {string} last
 */
export function period(first, last) {
  return minute(first) === minute(last) ? `${minute(first)} UTC` : `${minute(first)} to ${minute(last)} UTC`;
}

/**
 * Without the folders of a Go package or the packages of a Java class.
 * @param {string} name
 */
export function shortName(name) {
  return name.slice(0, 300).replace(/^[\w.~-]+(\/[\w.~-]+)*\/(?=[\w~%-]+\.)|^([a-z]\w*\.){2,}(?=[A-Z][\w$]*\.)/, "");
}

/**
 * Categories say what a thread was doing, which means nothing for bytes, spans or events.
 * @param {unknown} metric
 */
export function hasCategories(metric) {
  return !/^(heap|span|event):/.test(String(metric));
}
