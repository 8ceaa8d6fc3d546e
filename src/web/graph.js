// One tree on a canvas, with its pointer and keyboard. The canvas covers only what is scrolled into view.

import { boxFill } from "./colors.js";
import { html, NEUTRAL } from "./dom.js";
import { shortName } from "./format.js";
import { layOut, ROW_HEIGHT } from "./layout.js";
import { lineSuffix } from "./model.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./model.js").Box} Box */
/** @typedef {import("./layout.js").Placed} Placed */

/** @typedef {Pick<Placed, "box" | "kind" | "among">} Target what is zoomed into */

/**
 * @typedef {object} Look
 * @property {boolean} upward whether the root is at the bottom
 * @property {(box: Box) => string} colorOf
 * @property {import("./search.js").Highlights | null} highlights the other boxes are faded
 */

/** @typedef {import("./layout.js").Arrangement & Look} Scene */

/**
 * @typedef {object} GraphHooks
 * @property {(target: Target) => void} zoom
 * @property {(box: Box) => void} select
 * @property {(place: Placed, isTapped: boolean) => import("./dom.js").Child[]} describe
 * @property {(box: Box | null) => void} [point]
 */

const TEXT_COLOR = "#0e1116";

/**
 * The longest form of a name that fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function fitName(context, name, room) {
  const fits = (/** @type {string} */ text) => context.measureText(text).width <= room;
  const short = shortName(name);
  if (fits(short)) return short;
  const unqualified = short.replace(/^\w+\.(\(\*?[\w[\].]+\)\.)?(?=[A-Za-z_][\w.[\]]*$)/, "");
  if (fits(unqualified)) return unqualified;
  const letters = [...unqualified];
  let count = Math.floor((letters.length * room) / context.measureText(unqualified).width);
  while (count > 1 && !fits(`${letters.slice(0, count).join("")}…`)) count--;
  return count > 1 ? `${letters.slice(0, count).join("")}…` : "";
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} color
 */
function hatching(context, color) {
  const tile = html("canvas", { width: 5, height: 5 });
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.fillStyle = color;
  for (let at = 0; at < 5; at++) pen.fillRect(at, 4 - at, 1, 1);
  return context.createPattern(tile, "repeat") ?? color;
}

export class Graph {
  /**
   * @param {string} label
   * @param {GraphHooks} hooks
   */
  constructor(label, hooks) {
    this.hooks = hooks;
    /** @type {Scene | null} */
    this.scene = null;
    /** @type {Placed[]} */
    this.places = [];
    /** @type {Placed | undefined} the box under the pointer, or where the arrow keys have led */
    this.cursor = undefined;
    /** @type {Placed | undefined} a first tap gives a box's figures, and a second zooms */
    this.tapped = undefined;
    this.isTouched = false;
    this.height = 0;
    this.canvas = html("canvas");
    this.outline = html("div", { class: "outline", hidden: true });
    this.sheet = html("div", { class: "sheet" }, this.canvas, this.outline);
    const attributes = { class: "graph", tabindex: 0, role: "application", "aria-label": label };
    this.element = html("div", attributes, this.sheet);
    this.listen();
  }

  listen() {
    const { canvas, element, hooks } = this;
    const hover = (/** @type {PointerEvent} */ event) => {
      this.isTouched = event.pointerType === "touch";
      if (!this.isTouched) this.point(event.type === "pointerleave" ? undefined : this.placeAt(event), event);
    };
    for (const type of /** @type {const} */ (["pointerdown", "pointermove", "pointerleave"])) {
      canvas.addEventListener(type, hover);
    }
    canvas.addEventListener("click", (event) => {
      const place = this.placeAt(event);
      if (this.isTouched && place !== this.tapped) {
        this.point(place, event);
        this.tapped = place;
      } else if (place && event.shiftKey) hooks.select(place.box);
      else if (place) hooks.zoom(place);
    });
    element.addEventListener("keydown", (event) => this.press(event));
    element.addEventListener("blur", () => this.point(undefined));
    element.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.arrange()).observe(element);
  }

  /** @param {Scene} scene */
  show(scene) {
    const old = this.scene;
    this.scene = scene;
    // A new tree with the zoom at the same depth is an update of the data, which must not move the view.
    this.arrange(old?.upward !== scene.upward || old.zoom.depth !== scene.zoom.depth);
  }

  arrange(revealZoom = false) {
    const { element, scene } = this;
    if (!scene || !element.clientWidth) return;
    const belowView = this.height - element.scrollTop - this.canvas.clientHeight;
    const isFirst = !this.height;
    this.places = layOut(scene, element.clientWidth);
    const depth = this.places.reduce((max, place) => Math.max(max, place.y + place.height), 0);
    element.style.setProperty("--depth", `${Math.ceil(depth)}px`);
    this.height = Math.max(Math.ceil(depth), element.clientHeight);
    this.sheet.style.height = `${this.height}px`;
    const end = this.height - element.clientHeight;
    const fromRoot = Math.max(0, (scene.zoom.depth - 3) * ROW_HEIGHT);
    if (revealZoom || isFirst) element.scrollTop = scene.upward ? end - fromRoot : fromRoot;
    else if (scene.upward) element.scrollTop = end - belowView;
    const pointed = this.cursor?.box;
    this.point(undefined);
    this.cursor = this.places.find((place) => place.box === pointed);
    this.draw();
  }

  /** @param {Placed} place */
  top(place) {
    return this.scene?.upward ? this.height - place.y - place.height : place.y;
  }

  draw() {
    const { canvas, element, scene } = this;
    const context = canvas.getContext("2d");
    if (!scene || !context) return;
    const { clientWidth, clientHeight, scrollTop } = element;
    const ratio = devicePixelRatio;
    const snap = (/** @type {number} */ value) => Math.round(value * ratio) / ratio;
    Object.assign(canvas, { width: Math.round(clientWidth * ratio), height: Math.round(clientHeight * ratio) });
    Object.assign(canvas.style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
    const style = getComputedStyle(element);
    context.scale(ratio, ratio);
    context.font = `11.5px ${style.fontFamily}`;
    context.textBaseline = "middle";
    const marks = { narrow: boxFill(NEUTRAL), pruned: hatching(context, NEUTRAL) };
    const paleText = style.color;
    for (const place of this.places) {
      const { box, kind, width, height } = place;
      const top = this.top(place) - scrollTop;
      if (top > clientHeight || top + height < 0) continue;
      const left = snap(place.x);
      const isMark = kind === "narrow" || kind === "pruned";
      const gap = isMark ? 0 : width > 4 ? 1 : width > 2 ? 1 / ratio : 0;
      const isMatch = kind === "box" && scene.highlights?.matches.has(box);
      const isFaded =
        scene.highlights && (isMark || !(scene.highlights.matches.has(box) || scene.highlights.callers.has(box)));
      const isPale = isFaded || kind === "ancestor";
      context.globalAlpha = isFaded ? 0.2 : isPale ? 0.35 : kind === "narrow" ? 0.5 : 1;
      context.fillStyle = isMark ? marks[kind] : boxFill(scene.colorOf(box));
      context.fillRect(left, snap(top), snap(place.x + width) - left - gap, snap(height - 1));
      if (isMatch) {
        context.fillStyle = paleText;
        context.fillRect(left, snap(top + height - 4), snap(place.x + width) - left - gap, snap(3));
      }
      if (isMark || width < 28) continue;
      context.globalAlpha = isFaded ? 0.55 : 1;
      context.fillStyle = isPale ? paleText : TEXT_COLOR;
      const middle = top + (scene.upward ? height - ROW_HEIGHT : 0) + ROW_HEIGHT / 2;
      const line = lineSuffix(box);
      const room = width - 9 - (line ? context.measureText(line).width : 0);
      if (room >= 0) context.fillText(fitName(context, box.symbol.name, room) + line, left + 4, middle);
    }
  }

  /** @param {MouseEvent} event */
  placeAt(event) {
    const corner = this.sheet.getBoundingClientRect();
    const [x, y] = [event.clientX - corner.left, event.clientY - corner.top];
    return this.places.find(
      (it) => x >= it.x && x < it.x + it.width && y >= this.top(it) && y < this.top(it) + it.height,
    );
  }

  /**
   * @param {Placed | undefined} place
   * @param {MouseEvent} [event] without one, the place is scrolled into view
   */
  point(place, event) {
    this.tapped = undefined;
    if (!place && this.outline.hidden) return;
    if (place?.box !== this.cursor?.box) this.hooks.point?.(place?.box ?? null);
    this.cursor = place;
    this.outline.hidden = !place;
    this.canvas.style.cursor = place ? "pointer" : "";
    if (!place) return hideTooltip();
    const edges = { left: place.x, top: this.top(place), width: place.width, height: place.height - 1 };
    for (const [name, value] of Object.entries(edges)) this.outline.style.setProperty(name, `${value}px`);
    if (!event) this.outline.scrollIntoView({ block: "nearest" });
    const { left, bottom } = this.outline.getBoundingClientRect();
    showTooltip(event ?? { clientX: left, clientY: bottom - 12 }, ...this.hooks.describe(place, this.isTouched));
  }

  /**
   * @param {Placed} from
   * @param {string} key an arrow
   */
  neighbor(from, key) {
    const boxes = this.places.filter((place) => place.kind === "box" || place.kind === "ancestor");
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const row = boxes.filter((place) => place.y === from.y).sort((a, b) => a.x - b.x);
      return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
    }
    if (key === (this.scene?.upward ? "ArrowDown" : "ArrowUp")) return boxes.find((it) => it.box === from.box.parent);
    return boxes.filter((place) => place.box.parent === from.box).sort((a, b) => b.width - a.width)[0];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key } = event;
    const from = this.cursor ?? this.places.find((place) => place.kind === "box");
    if (!from || !this.scene || event.ctrlKey || event.metaKey || event.altKey) return;
    const { zoom, among } = this.scene;
    if (key.startsWith("Arrow")) this.point(this.neighbor(from, key) ?? from);
    else if (key === "Enter") this.hooks.zoom(from);
    else if (key === "Backspace") this.hooks.zoom({ box: (!among.length && zoom.parent) || zoom, kind: "box" });
    else if (key === "c") this.hooks.select(from.box);
    else return;
    event.preventDefault();
  }
}
