// The page's one tooltip.

import { fill, html } from "./dom.js";

const tooltipElement = html("div", { class: "tooltip", role: "tooltip", "aria-live": "polite", hidden: true });

/**
 * @param {{clientX: number, clientY: number}} point
 * @param {import("./dom.js").Child[]} children
 */
export function showTooltip({ clientX, clientY }, ...children) {
  if (!tooltipElement.isConnected) {
    document.body.append(tooltipElement);
    addEventListener("scroll", hideTooltip);
    // A finger does not hover, so what it called up stays until the next touch.
    addEventListener("pointerdown", (event) => event.pointerType === "touch" && hideTooltip(), { capture: true });
  }
  fill(tooltipElement, ...children).hidden = false;
  const { width, height } = tooltipElement.getBoundingClientRect();
  const left = Math.min(clientX + 14, document.documentElement.clientWidth - width - 8);
  const top = clientY + 18 + height > innerHeight ? clientY - height - 12 : clientY + 18;
  tooltipElement.style.translate = `${Math.max(left, 4)}px ${Math.max(top, 4)}px`;
}

export function hideTooltip() {
  tooltipElement.hidden = true;
}

/**
 * Calls `show` as a pointer moves over the element, or a finger touches it.
 * @param {HTMLElement} element
 * @param {(event: PointerEvent) => void} show
 */
export function onPointing(element, show) {
  element.addEventListener("pointermove", show);
  element.addEventListener("pointerdown", show);
  element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || hideTooltip());
}

/**
 * Rows of a heading and its figures.
 * @param {(import("./dom.js").Child[] | false | undefined)[]} rows
 */
export function figures(rows) {
  const row = (/** @type {import("./dom.js").Child[]} */ [heading, ...cells]) =>
    html("tr", {}, html("th", {}, heading), ...cells.map((cell) => html("td", {}, cell)));
  return html("table", {}, ...rows.map((cells) => cells && row(cells)));
}
