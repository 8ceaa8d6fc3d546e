// Making elements. Children that are strings become text nodes, so no name from a profile is ever read as markup.

import { percent } from "./format.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

export const NEUTRAL = "#9aa3af";
export const CAUTION = "#f0a81c";
// Blue against vermilion stays apart under every common kind of colour blindness.
export const LESS = "#1c71d8";
export const MORE = "#e8490f";

/**
 * A function is a listener for the event of its name; false, null and undefined leave the attribute out.
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function initialize(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    // A page whose security policy forbids style attributes still lets scripts set styles.
    else if (name === "style" && value) element.style.cssText = String(value);
    else if (value || value === 0) element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return initialize(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return initialize(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's children.
 * @template {Element} T
 * @param {T} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
  return element;
}

/**
 * A link that asks for its address again at each click, since the address that it builds on may have changed.
 * @param {() => string} address
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function liveLink(address, attributes, ...children) {
  return html(
    "a",
    { ...attributes, href: address(), click: (event) => (event.currentTarget.href = address()) },
    ...children,
  );
}

/**
 * @param {string} heading
 * @param {Child} aside
 * @param {Child[]} children
 */
export function section(heading, aside, ...children) {
  const id = heading.toLowerCase().replace(/\W+/g, "-");
  const note = typeof aside === "string" ? html("small", {}, aside) : aside;
  return html("section", { id }, html("header", {}, html("h2", {}, heading), note), ...children);
}

/** @param {Child[]} children */
export function card(...children) {
  return html("div", { class: "card" }, ...children);
}

/** @param {Child[]} children which reach the card's edges */
export function flushCard(...children) {
  return html("div", { class: "card flush" }, ...children);
}

/** @param {Child[]} facts */
export function factList(facts) {
  return html("p", { class: "facts" }, ...facts.map((fact) => fact && html("span", {}, fact)));
}

/** @param {string} color */
export function swatch(color) {
  return html("i", { class: "swatch", style: `background:${color}` });
}

/**
 * @param {string} text
 * @param {string} color
 */
export function badge(text, color) {
  return html("span", { class: "badge", style: `--tint:${color}` }, text);
}

/** @param {{text: string, color?: string, share?: number}} entry */
export function legendItem({ text, color = "", share }) {
  return html(
    "li",
    {},
    swatch(color),
    html("span", {}, text),
    share !== undefined && html("small", {}, percent(share)),
  );
}

/**
 * @param {string} label
 * @param {[string, string][]} choices each value and its text; a chosen value that is not among them is added
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function menu(label, choices, chosen, choose) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  const options = all.map(([value, text]) =>
    Object.assign(html("option", { selected: value === chosen }, text), { value }),
  );
  return html(
    "select",
    { "aria-label": label, title: label, change: (event) => choose(event.target.value) },
    ...options,
  );
}

/**
 * Buttons of which one is pressed.
 * @template T
 * @param {string} label
 * @param {Record<string, T>} choices each text and its value
 * @param {T} chosen
 * @param {(value: T) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = Object.entries(choices).map(([text, value]) =>
    html("button", { "aria-pressed": String(value === chosen), click: () => choose(value) }, text),
  );
  return html("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/**
 * Replaces an element's children, and keeps the keyboard's focus at the same place among its controls.
 * @param {Element} element
 * @param {Child[]} children
 */
export function refill(element, ...children) {
  const controls = () => /** @type {HTMLElement[]} */ ([...element.querySelectorAll("button, select, [tabindex]")]);
  const focused = controls().findIndex((control) => control === document.activeElement);
  fill(element, ...children);
  if (focused >= 0) (controls()[focused] ?? controls().at(-1))?.focus({ preventScroll: true });
}
