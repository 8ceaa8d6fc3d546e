// What the explorer shows, which lives in the address beside the viewer's state.

import { addressParameters } from "./page.js";

export const DEFAULTS = {
  service: "",
  metric: "",
  where: /** @type {string[]} */ ([]),
  focus: "",
  ignore: "",
  hide: "",
  // The timeline's span, and within it the window and the base.
  since: "",
  until: "",
  from: "",
  to: "",
  base_from: "",
  base_to: "",
  base_where: /** @type {string[]} */ ([]),
  tab: "flame",
  by: "@stack",
  height: "",
  granularity: "function",
  order: "",
  live: "on",
};

/** @typedef {typeof DEFAULTS} ExplorerState */
/** @typedef {(changes: Partial<ExplorerState>) => void} ExplorerChange */

/**
 * @typedef {object} Stream a row of `profdb ls`
 * @property {string} service
 * @property {string} metric
 * @property {string} temporality
 * @property {boolean} is_default
 * @property {string} first_time
 * @property {string} last_time
 * @property {Record<string, string[]>} labels
 * @property {string[]} sample_labels
 */

export const ALL_SERVICES = "*";
export const NO_WINDOW = { from: "", to: "" };
export const NO_BASE = { base_from: "", base_to: "", base_where: [] };

/** @type {Record<string, number>} */
const MILLISECONDS = { w: 6048e5, d: 864e5, h: 36e5, m: 6e4, min: 6e4, s: 1e3, ms: 1 };

/**
 * A time as the server reads it, in milliseconds from 1970; NaN for none. Date.parse would take the browser's zone.
 * @param {string} text a date, epoch seconds, or a distance from now
 */
export function timeOf(text) {
  const date = /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ]([\d:.]+))? ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)?$/i.exec(text.trim());
  if (date) {
    const [, year, month, day, clock = "00:00", hours = "+00", minutes = "00"] = date;
    return Date.parse(`${year}-${month}-${day}T${clock}${hours}:${minutes}`);
  }
  if (!/[a-z]/.test(text)) return Number(text || NaN) * 1000;
  const parts = [...text.matchAll(/([\d.]+) *([a-z]*)/g)];
  const distance = parts.reduce((sum, [, count, unit]) => sum + Number(count) * MILLISECONDS[unit || "s"], 0);
  return Date.now() + (text.includes("+") ? distance : -distance);
}

/**
 * The address of the view after these changes, for a link.
 * @param {Record<string, string>} changes
 */
export function linkTo(changes) {
  const parameters = addressParameters();
  parameters.delete("zoom");
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return `#${parameters}`;
}

/**
 * @param {Stream[]} streams
 * @param {string} service
 */
export function streamsOf(streams, service) {
  return streams.filter((it) => service === ALL_SERVICES || it.service === service);
}

/** @param {Stream[]} streams */
export function defaultMetric(streams) {
  const defaults = streams.filter((it) => it.is_default);
  return (defaults.find((it) => it.metric.startsWith("cpu:")) ?? defaults[0] ?? streams[0])?.metric ?? "";
}

/** @param {ExplorerState} state */
export function isComparing({ base_from, base_to, base_where }) {
  return Boolean(base_from || base_to || base_where.length);
}

/**
 * The selection over the timeline's whole span.
 * @param {ExplorerState} state
 */
export function spanQuery({ service, metric, where, focus, ignore, hide, since, until }) {
  return {
    service: service === ALL_SERVICES ? "" : service,
    metric,
    where,
    focus,
    ignore,
    hide,
    from: since,
    to: until,
  };
}

/** @param {ExplorerState} state */
export function windowQuery(state) {
  return { ...spanQuery(state), from: state.from || state.since, to: state.to || state.until };
}

/** @param {ExplorerState} state */
export function baseQuery({ base_from, base_to, base_where }) {
  return { base_from, base_to, base_where };
}
