// What the viewer shows, and how that is kept in the address.

import { addressParameters, changeAddress } from "./page.js";

/**
 * @typedef {object} ViewerState
 * @property {string[]} zoom the keys of the boxes on the way to the zoomed one
 * @property {boolean} invert
 * @property {string} layout "icicle" or "flame"
 * @property {string} color
 * @property {string} width "after" or "before", in a differential graph
 * @property {string} search
 * @property {string} function the one whose callers and callees are shown
 * @property {string} sort
 */

/**
 * @param {import("./model.js").FlameData} data
 * @returns {ViewerState}
 */
export function startingState(data) {
  return { zoom: [], width: "after", search: "", sort: "self", ...data.start };
}

const STATE_NAMES = /** @type {const} */ (["zoom", "invert", "layout", "color", "width", "search", "function", "sort"]);

/**
 * The viewer's choices that the address holds.
 * @param {string} prefix of the parameters' names, which keeps two viewers on a page apart
 * @returns {Partial<ViewerState>}
 */
export function stateInAddress(prefix) {
  const parameters = addressParameters();
  const entries = STATE_NAMES.filter((name) => parameters.has(prefix + name)).map((name) => {
    const values = parameters.getAll(prefix + name);
    return [name, name === "zoom" ? values : name === "invert" ? values[0] === "true" : values[0]];
  });
  return Object.fromEntries(entries);
}

/**
 * @param {string} prefix
 * @param {Partial<ViewerState>} changes
 * @param {ViewerState} start the defaults, which the address leaves out
 */
export function putStateInAddress(prefix, changes, start) {
  const entries = STATE_NAMES.filter((name) => name in changes).map((name) => [
    prefix + name,
    changes[name] === start[name] ? [] : [changes[name]].flat().map(String),
  ]);
  changeAddress(Object.fromEntries(entries), "zoom" in changes || "function" in changes);
}
