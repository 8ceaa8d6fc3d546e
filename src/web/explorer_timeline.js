// The timeline, on which dragging picks the window, and the base to compare it with.

import { extent, timeChart } from "./chart.js";
import { fill, html, legendItem } from "./dom.js";
import { timeOf } from "./explorer_state.js";
import { hideTooltip } from "./tooltip.js";

/** @typedef {import("./explorer_state.js").ExplorerState} ExplorerState */
/** @typedef {"window" | "base"} Side */
/** @typedef {[number, number]} Steps the first step, and the one after the last */

const GRIP_PIXELS = 7;
const MIN_DRAG_PIXELS = 3;

export class TimelinePicker {
  /** @param {(changes: Partial<ExplorerState>, isFinal: boolean) => void} change */
  constructor(change) {
    this.change = change;
    this.axis = { first: 0, step: 1, count: 0 };
    /** @type {Record<Side, [string, string]>} */
    this.times = { window: ["", ""], base: ["", ""] };
    this.brushes = {
      base: html("div", { class: "brush base" }, html("span", {}, "Base")),
      window: html("div", { class: "brush" }, html("span", {}, "Window")),
    };
    this.plot = html("div", { class: "plot" }, this.brushes.base, this.brushes.window);
    this.chart = html("div");
    this.legend = html("ul", { class: "legend" });
    new MutationObserver(() => this.align()).observe(this.chart, { childList: true, subtree: true });
    this.element = html(
      "div",
      {
        class: "picker",
        tabindex: 0,
        role: "group",
        "aria-label": "Timeline: drag to pick a window, with Shift for a base; the arrow keys move the window",
        pointerdown: (event) => event.button === 0 && this.axis.count > 0 && this.drag(event),
        pointermove: (event) => event.buttons || this.hover(event),
        keydown: (event) => this.press(event),
      },
      this.chart,
      this.plot,
    );
  }

  /** @param {import("./explorer_history.js").Overview | null} overview */
  showChart(overview) {
    const timeline = overview?.timeline ?? { unit: "", start: null, step_ns: 1, series: [] };
    this.axis = extent(timeline);
    const chart = overview
      ? timeChart(timeline, { label: "Cost over time, by category", stacked: true, marks: overview.marks })
      : html("p", { class: "empty" }, "No profiles in this span yet.");
    fill(this.chart, chart);
    const entries = timeline.series.map(({ name, color }) => legendItem({ text: name, color }));
    fill(this.legend, overview && html("li", { class: "measure" }, overview.measure), ...entries);
    this.placeBrushes();
  }

  /** The chart leaves room on its left for labels of any width; its grid starts where the time does. */
  align() {
    this.plot.style.left = `${this.chart.querySelector(".grid")?.getAttribute("x1") ?? 0}px`;
  }

  /** @param {ExplorerState} state */
  showState({ from, to, base_from, base_to }) {
    this.times = { window: [from, to], base: [base_from, base_to] };
    this.placeBrushes();
  }

  /**
   * @param {Side} side
   * @returns {Steps | null}
   */
  steps(side) {
    const { first, step, count } = this.axis;
    const [from, to] = this.times[side].map((time) => (timeOf(time) - first) / step);
    if (!count || (Number.isNaN(from) && Number.isNaN(to))) return null;
    return [this.within(from || 0), Number.isNaN(to) ? count : this.within(to)];
  }

  /** @param {number} position in steps */
  within(position) {
    return Math.min(this.axis.count, Math.max(0, position));
  }

  placeBrushes() {
    for (const side of /** @type {Side[]} */ (["window", "base"])) {
      const [from, to] = this.steps(side) ?? [0, 0];
      const percent = (/** @type {number} */ steps) => `${(100 * steps) / this.axis.count}%`;
      this.brushes[side].hidden = to <= from;
      Object.assign(this.brushes[side].style, { left: percent(from), width: percent(to - from) });
    }
  }

  /**
   * A window that reaches the end stays open there, and so takes in what arrives later.
   * @param {Side} side
   * @param {Steps} steps
   * @returns {Partial<ExplorerState>}
   */
  changesFor(side, steps) {
    const { first, step, count } = this.axis;
    const [from, to] = steps.map((at) => new Date(first + at * step).toISOString().replace(".000", ""));
    return side === "base" ? { base_from: from, base_to: to } : { from, to: steps[1] < count ? to : "" };
  }

  /** A base as long as the window and next to it; with no window, the two halves. */
  suggestedBase() {
    const { count } = this.axis;
    const picked = this.steps("window");
    const [from, to] = picked && picked[1] - picked[0] < count ? picked : [Math.ceil(count / 2), count];
    const length = to - from;
    /** @type {Steps} */
    const base = from > 0 ? [Math.max(0, from - length), from] : [to, this.within(to + length)];
    return { ...this.changesFor("window", [from, to]), ...this.changesFor("base", base) };
  }

  /** @param {PointerEvent} event */
  positionOf(event) {
    const box = this.plot.getBoundingClientRect();
    return ((event.clientX - box.left) / box.width) * this.axis.count;
  }

  /**
   * What a pointer press would drag: an edge, whose opposite is the `anchor`, or a whole brush.
   * @param {PointerEvent} event
   * @returns {{side: Side, steps: Steps, anchor?: number} | undefined}
   */
  grip(event) {
    const at = this.positionOf(event);
    const reach = (GRIP_PIXELS * this.axis.count) / this.plot.clientWidth;
    for (const side of /** @type {Side[]} */ (["window", "base"])) {
      const steps = this.steps(side);
      if (!steps || at < steps[0] - reach || at > steps[1] + reach) continue;
      const edge = steps.findIndex((it) => Math.abs(at - it) <= reach);
      if (edge < 0 && steps[1] - steps[0] >= this.axis.count) continue;
      return { side, steps, anchor: edge < 0 ? undefined : steps[1 - edge] };
    }
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const held = !event.shiftKey && this.grip(event);
    this.element.style.cursor = !held ? "" : held.anchor === undefined ? "grab" : "ew-resize";
  }

  /**
   * @param {Steps} steps
   * @param {number} distance
   * @returns {Steps}
   */
  shifted([from, to], distance) {
    const possible = Math.min(this.axis.count - to, Math.max(-from, Math.round(distance)));
    return [from + possible, to + possible];
  }

  /** @param {PointerEvent} press */
  drag(press) {
    const held = press.shiftKey ? undefined : this.grip(press);
    const side = held?.side ?? (press.shiftKey ? "base" : "window");
    const start = this.positionOf(press);
    const finished = new AbortController();
    const { signal } = finished;
    let hasMoved = false;
    const move = (/** @type {PointerEvent} */ event) => {
      hasMoved ||= Math.abs(event.clientX - press.clientX) >= MIN_DRAG_PIXELS;
      if (!hasMoved) return;
      hideTooltip();
      const at = this.positionOf(event);
      const ends = [held?.anchor ?? start, at].map((it) => Math.round(this.within(it)));
      const from = Math.min(...ends, this.axis.count - 1);
      const isMoving = held && held.anchor === undefined;
      const steps = isMoving ? this.shifted(held.steps, at - start) : [from, Math.max(...ends, from + 1)];
      this.change(this.changesFor(side, /** @type {Steps} */ (steps)), false);
    };
    const finish = () => {
      finished.abort();
      const clears = !hasMoved && !held && !this.steps("base");
      this.change(clears ? { from: "", to: "" } : {}, true);
    };
    this.element.setPointerCapture(press.pointerId);
    this.element.addEventListener("pointermove", move, { signal });
    for (const ending of ["pointerup", "pointercancel"]) this.element.addEventListener(ending, finish, { signal });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
    const { count } = this.axis;
    if (event.key === "Escape") this.change({ from: "", to: "", base_from: "", base_to: "" }, true);
    if (Math.abs(direction) !== 1 || !count || event.altKey || event.metaKey) return;
    event.preventDefault();
    const side = event.shiftKey ? "base" : "window";
    const steps = this.steps(side) ?? [count - Math.ceil(count / 10), count];
    this.change(this.changesFor(side, this.shifted(steps, direction * Math.ceil((steps[1] - steps[0]) / 4))), true);
  }
}
