// The controls around the graph: the toolbar and the breadcrumb.

import { colorChoices } from "./colors.js";
import { html, menu, segments } from "./dom.js";
import { shortName } from "./format.js";
import { boxesFromRoot, lineSuffix, pathOf } from "./model.js";
import { figures } from "./tooltip.js";

/** @typedef {import("./viewer.js").ViewerState} ViewerState */
/** @typedef {(changes: Partial<ViewerState>) => void} Change */

const KEYS = [
  ["Click, Enter", "Zoom into a box"],
  ["Shift-click, c", "Its callers and callees"],
  ["Arrows", "Move between boxes"],
  ["Backspace", "Zoom out one level"],
  ["Esc", "Close, clear or zoom out fully"],
  ["/", "Search"],
  ["i", "Invert"],
  ["f", "Flame or icicle"],
];

/**
 * @param {import("./model.js").FlameData} data
 * @param {ViewerState} state
 * @param {Change} change
 * @param {boolean} hasSubject whether the page is about one function
 */
export function switches(data, state, change, hasSubject) {
  const directions = hasSubject && !state.whole ? ["Callees", "Callers"] : ["Top down", "Inverted"];
  return [
    hasSubject &&
      segments("Scope", { Function: false, "Whole service": true }, state.whole, (whole) =>
        change({ whole, zoom: [] }),
      ),
    segments("Direction", { [directions[0]]: false, [directions[1]]: true }, state.invert, (invert) =>
      change({ invert, zoom: [] }),
    ),
    !state.invert &&
      segments("Order", { "A–Z": false, Heaviest: true }, state.heaviest, (heaviest) => change({ heaviest })),
    segments("Layout", { Icicle: "icicle", Flame: "flame" }, state.layout, (layout) => change({ layout })),
    data.base && segments("Widths", { Before: "before", After: "after" }, state.width, (width) => change({ width })),
    menu("Colour", colorChoices(data), state.color, (color) => change({ color })),
  ];
}

export function keyHelp() {
  const summary = html("summary", { title: "Keys", "aria-label": "Keys" }, "?");
  return html("details", { class: "keys" }, summary, figures(KEYS));
}

/**
 * A long path keeps its two ends.
 * @param {import("./model.js").Box} zoom
 * @param {string} part names those of its children that are shown, unless all are
 * @param {Change} change
 */
export function breadcrumb(zoom, part, change) {
  const boxes = boxesFromRoot(zoom);
  const crumb = (/** @type {import("./model.js").Box} */ box) => {
    const click = () => change({ zoom: pathOf(box) });
    const attributes = {
      title: box.symbol.name.slice(0, 1000),
      "aria-current": box === zoom && !part && "true",
      click,
    };
    return html("li", {}, html("button", attributes, shortName(box.symbol.name) + lineSuffix(box)));
  };
  const isLong = boxes.length > 6;
  const crumbs = isLong ? [crumb(boxes[0]), html("li", {}, "…"), ...boxes.slice(-4).map(crumb)] : boxes.map(crumb);
  const select = () => change({ function: zoom.symbol.name });
  const isFunction = zoom.parent && !zoom.symbol.is_label;
  return [
    html("ol", {}, ...crumbs, part && html("li", { "aria-current": "true" }, part)),
    isFunction && html("button", { class: "link", click: select }, "Callers and callees"),
  ];
}
