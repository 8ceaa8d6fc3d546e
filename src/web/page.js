// What every page has: its data, its theme, its heading, and state that lives in the address.

import { factList, html } from "./dom.js";

/** The JSON that the library wrote into the page. */
export function embeddedData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/** The parameters after the `#`. */
export function addressParameters() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @typedef {Record<string, string | string[] | boolean>} AddressState */

/**
 * The values that the address holds, each read as the type of its default.
 * @template {AddressState} State
 * @param {State} defaults
 * @param {string} prefix of the parameters' names, which keeps two viewers on a page apart
 * @returns {Partial<State>}
 */
export function readAddress(defaults, prefix = "") {
  const parameters = addressParameters();
  const entries = Object.entries(defaults)
    .filter(([name]) => parameters.has(prefix + name))
    .map(([name, usual]) => {
      const values = parameters.getAll(prefix + name);
      return [name, Array.isArray(usual) ? values : typeof usual === "boolean" ? values[0] === "true" : values[0]];
    });
  return Object.fromEntries(entries);
}

/**
 * Sets the parameters that changed, and keeps the others.
 * @param {Partial<AddressState>} changes
 * @param {AddressState} defaults which the address leaves out
 * @param {boolean} remember whether the Back button undoes it
 */
export function changeAddress(changes, defaults, remember, prefix = "") {
  const parameters = addressParameters();
  const before = { ...defaults, ...readAddress(defaults, prefix) };
  for (const [name, value] of Object.entries(changes)) {
    if (JSON.stringify(value) === JSON.stringify(before[name])) continue;
    parameters.delete(prefix + name);
    if (value !== defaults[name]) for (const item of [value].flat()) parameters.append(prefix + name, String(item));
  }
  if (String(parameters) === String(addressParameters())) return;
  history[remember ? "pushState" : "replaceState"](null, "", `#${parameters}`);
}

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** Follows the system's theme unless the address names one. A change sends the window a `themechange` event. */
export function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const apply = () => {
    document.documentElement.dataset.theme = addressParameters().get("theme") ?? systemTheme();
    dispatchEvent(new Event("themechange"));
  };
  const toggle = () => {
    changeAddress({ theme: isDark() ? "light" : "dark" }, { theme: systemTheme() }, false);
    apply();
  };
  const carryToLink = (/** @type {MouseEvent} */ { target }) => {
    const link = target instanceof Element && target.closest("a[href$='.html']");
    const theme = addressParameters().get("theme");
    if (theme && link instanceof HTMLAnchorElement) link.hash = String(new URLSearchParams({ theme }));
  };
  addEventListener("click", carryToLink);
  system.addEventListener("change", apply);
  addEventListener("popstate", apply);
  apply();
  return html("button", { class: "quiet", title: "Light or dark", "aria-label": "Light or dark", click: toggle }, "◐");
}

/**
 * @param {import("./dom.js").Child[]} title
 * @param {import("./dom.js").Child[]} facts
 */
export function pageHeader(title, facts) {
  return html("header", { class: "masthead" }, html("h1", {}, ...title), factList(facts), themeButton());
}

/** @param {string[]} warnings */
export function warningList(warnings) {
  const items = warnings.map((warning) => html("li", {}, warning));
  return items.length > 0 && html("ul", { class: "warnings" }, ...items);
}
