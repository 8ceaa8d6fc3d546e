// Where the boxes of a tree go. Rows count from the root, whichever way the graph is drawn.

import { boxesFromRoot } from "./model.js";

/** @typedef {import("./model.js").Box} Box */

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {"box" | "ancestor" | "narrow" | "pruned"} kind the last two stand for some of the children of `box`
 * @property {number} x
 * @property {number} width
 * @property {number} y
 * @property {number} height
 */

export const ROW_HEIGHT = 20;
const MAX_LEAF_HEIGHT = 8 * ROW_HEIGHT;
const MIN_BOX_WIDTH = 1.5;

/**
 * @param {Box} box
 * @param {Placed["kind"]} kind
 * @param {number} x
 * @param {number} width
 * @returns {Placed}
 */
function placed(box, kind, x, width) {
  const row = kind === "narrow" || kind === "pruned" ? box.depth + 1 : box.depth;
  return { box, kind, x, width, y: row * ROW_HEIGHT, height: ROW_HEIGHT };
}

/**
 * Each run of children too narrow to see becomes one mark, so that it is not mistaken for the parent's own time.
 * @param {Placed} parent
 * @param {number} scale
 * @param {Placed[]} out
 */
function placeChildren({ box, x }, scale, out) {
  let runStart = x;
  const endRun = () => x - runStart >= 0.5 && out.push(placed(box, "narrow", runStart, x - runStart));
  for (const child of box.children) {
    const width = child.size * scale;
    if (width >= MIN_BOX_WIDTH) {
      endRun();
      out.push(placed(child, "box", x, width));
      runStart = x + width;
    }
    x += width;
  }
  endRun();
  if (box.pruned * scale >= 0.5) out.push(placed(box, "pruned", x, box.pruned * scale));
}

/**
 * Adds to each leaf's row a height in proportion to its second metric.
 * @param {Placed[]} all
 */
function raiseLeaves(all) {
  const leaves = all.filter(({ kind, box }) => kind === "box" && !box.pruned && box.children.every((it) => !it.size));
  const amount = (/** @type {Placed} */ leaf) => Math.abs(Number(leaf.box.values.height));
  const largest = leaves.reduce((max, leaf) => Math.max(max, amount(leaf)), 0);
  if (largest > 0) for (const leaf of leaves) leaf.height += ((MAX_LEAF_HEIGHT - ROW_HEIGHT) * amount(leaf)) / largest;
}

/**
 * The zoomed box fills the width, below its ancestors.
 * @param {Box} zoom
 * @param {number} width
 */
export function layOut(zoom, width) {
  const all = boxesFromRoot(zoom).map((box) => placed(box, box === zoom ? "box" : "ancestor", 0, width));
  for (let next = 0; zoom.size > 0 && next < all.length; next++) {
    if (all[next].kind === "box") placeChildren(all[next], width / zoom.size, all);
  }
  if (zoom.data.height) raiseLeaves(all);
  return all;
}
