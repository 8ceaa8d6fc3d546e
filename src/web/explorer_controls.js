// The explorer's choosers: service, metric, filters, span, levels and height.

import { fill, html, menu, refill } from "./dom.js";
import { ALL_SERVICES, NO_BASE_WINDOW, NO_WINDOW, streamsOf, timeOf, defaultMetric } from "./explorer_state.js";
import { minute } from "./format.js";

/** @typedef {import("./explorer_state.js").ExplorerState} ExplorerState */
/** @typedef {import("./explorer_state.js").ExplorerChange} ExplorerChange */
/** @typedef {import("./explorer_state.js").Stream} Stream */
/** @typedef {[string, string][]} Choices each value and its text */

/** @type {Choices} */
const SPANS = [
  ["", "All time"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
];

/** @type {Record<string, [string, string]>} each kind of filter's name and hint */
const FILTERS = {
  where: ["Label", "key=value, !=, =~ or !~"],
  focus: ["Focus", "keep stacks that match"],
  ignore: ["Ignore", "drop stacks that match"],
  hide: ["Hide", "hide frames that match"],
  base_where: ["Against", "compare with key=value"],
};

const MAX_SUGGESTIONS = 1000;

/**
 * @param {string[]} values
 * @returns {Choices}
 */
function distinct(values) {
  return [...new Set(values)].map((value) => [value, value]);
}

/**
 * @param {import("./dom.js").Child[]} content
 * @param {string} name
 * @param {(() => void) | null} remove
 */
function chip(content, name, remove) {
  const button = remove && html("button", { "aria-label": `Remove ${name}`, click: remove }, "✕");
  return html("span", { class: "chip", title: name }, ...content, button);
}

/** @param {Stream[]} streams */
function levelKeys(streams) {
  return [...streams.flatMap((it) => [...Object.keys(it.labels), ...it.sample_labels]), "service"];
}

/** @param {string} time as the user or the page wrote it */
function timeText(time) {
  return new Date(timeOf(time)).getTime() ? minute(timeOf(time)) : time;
}

export class Controls {
  /** @param {ExplorerChange} change */
  constructor(change) {
    this.change = change;
    this.shown = "";
    this.selection = html("div", { class: "choosers" });
    this.span = html("div", { class: "choosers" });
    this.chips = html("div", { class: "chips" });
    this.shape = html("div", { class: "choosers shape" });
    this.suggestions = html("datalist", { id: "labels" });
    this.text = html("input", { "aria-label": "Filter", autocomplete: "off", spellcheck: "false" });
    /** @type {Choices} */
    const kinds = Object.entries(FILTERS).map(([kind, [name]]) => [kind, name]);
    this.kind = menu("Kind of filter", kinds, "where", () => this.hint());
    this.hint();
    /** @type {(kind: string, text: string) => void} */
    this.addFilter = () => {};
    const submit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (this.text.value.trim()) this.addFilter(this.kind.value, this.text.value.trim());
      this.text.value = "";
    };
    // Picking a suggestion fires an input event that did not come from typing.
    this.text.addEventListener("input", (event) => {
      const isPicked = !(event instanceof InputEvent) || event.inputType === "insertReplacementText";
      if (isPicked && !this.text.value.endsWith("=")) submit(event);
    });
    this.filter = html("form", { class: "filter", submit }, this.kind, this.text, this.suggestions);
  }

  hint() {
    this.text.placeholder = FILTERS[this.kind.value][1];
    this.text.setAttribute("list", this.kind.value.endsWith("where") ? "labels" : "");
  }

  /**
   * Replaces the options only if they changed, so that a live update closes no open menu.
   * @param {ExplorerState} state
   * @param {Stream[]} streams
   */
  show(state, streams) {
    const offered = streams.map((it) => [it.service, it.metric, it.labels, it.sample_labels]);
    const key = JSON.stringify([{ ...state, ...NO_WINDOW, ...NO_BASE_WINDOW, find: "" }, offered]);
    if (key === this.shown) return;
    this.shown = key;
    const own = streamsOf(streams, state.service);
    const chosen = own.filter((it) => it.metric === state.metric);
    const metrics = distinct(own.map((it) => it.metric));
    this.showSelection(state, streams, metrics);
    this.showSpan(state);
    this.showFilters(state, chosen);
    this.showShape(state, chosen, metrics);
  }

  /**
   * @param {ExplorerState} state
   * @param {Stream[]} streams
   * @param {Choices} metrics
   */
  showSelection(state, streams, metrics) {
    const services = distinct(streams.map((it) => it.service));
    if (services.length > 1) services.push([ALL_SERVICES, "All services"]);
    /**
     * Keeps the choices that the new service and metric also have.
     * @param {string} service
     * @param {string} wanted
     */
    const choose = (service, wanted) => {
      const own = streamsOf(streams, service);
      const kept = (/** @type {string} */ name) => (own.some((it) => it.metric === name) ? name : "");
      const metric = kept(wanted) || defaultMetric(own);
      const possible = ["@stack", ...levelKeys(own.filter((it) => it.metric === metric))];
      const levels = state.by.split(",").filter((level) => possible.includes(level));
      this.change({ service, metric, height: kept(state.height), by: levels.join(",") || "@stack" });
    };
    refill(
      this.selection,
      streams.length > 0 && menu("Service", services, state.service, (service) => choose(service, state.metric)),
      streams.length > 0 && menu("Metric", metrics, state.metric, (metric) => choose(state.service, metric)),
    );
  }

  /** @param {ExplorerState} state */
  showSpan({ since, until }) {
    const isUsual = !until && SPANS.some(([value]) => value === since);
    const own = until ? `${timeText(since) || "The start"} to ${timeText(until)} UTC` : `Since ${timeText(since)} UTC`;
    const choose = (/** @type {string} */ value) =>
      this.change({ since: value, until: "", ...NO_WINDOW, ...NO_BASE_WINDOW });
    refill(this.span, menu("Time span", isUsual ? SPANS : [...SPANS, ["own", own]], isUsual ? since : "own", choose));
  }

  /**
   * @param {ExplorerState} state
   * @param {Stream[]} chosen
   */
  showFilters(state, chosen) {
    const current = /** @type {Record<string, any>} */ (state);
    this.addFilter = (kind, text) =>
      this.change({ [kind]: Array.isArray(current[kind]) ? [...new Set([...current[kind], text])] : text });
    const chips = Object.entries(FILTERS).flatMap(([kind, [name]]) => {
      /** @type {string[]} */
      const texts = [current[kind]].flat().filter(Boolean);
      return texts.map((text) =>
        chip([kind !== "where" && html("small", {}, name.toLowerCase()), html("span", {}, text)], text, () =>
          this.change({ [kind]: Array.isArray(current[kind]) ? texts.filter((it) => it !== text) : "" }),
        ),
      );
    });
    refill(this.chips, ...chips);
    const conditions = chosen.flatMap(({ labels, sample_labels }) => [
      ...sample_labels.map((key) => `${key}=`),
      ...Object.entries(labels).flatMap(([key, values]) => values.map((value) => `${key}=${value}`)),
    ]);
    const options = distinct(conditions).slice(0, MAX_SUGGESTIONS);
    fill(this.suggestions, ...options.map(([value]) => html("option", { value })));
  }

  /**
   * @param {ExplorerState} state
   * @param {Stream[]} chosen
   * @param {Choices} metrics
   */
  showShape(state, chosen, metrics) {
    this.shape.hidden = state.tab !== "flame";
    const levels = state.by.split(",").filter(Boolean);
    const arrange = (/** @type {string[]} */ order) => this.change({ by: order.join(",") });
    const chips = levels.map((level, at) => {
      const name = level === "@stack" ? "stack" : level;
      const click = () => arrange(levels.toSpliced(at - 1, 2, level, levels[at - 1]));
      const earlier = at > 0 && html("button", { "aria-label": `Move ${name} up`, title: "Move up", click }, "‹");
      const remove = level === "@stack" ? null : () => arrange(levels.toSpliced(at, 1));
      return chip([earlier, html("span", {}, name)], name, remove);
    });
    const unused = distinct(levelKeys(chosen).filter((key) => !levels.includes(key)));
    /** @type {Choices} */
    const heights = metrics.map(([metric]) => [metric, `Height: ${metric.replace(/:[^:]*$/, "")}`]);
    /** @type {Choices} */
    const frames = ["function", "line", "file"].map((kind) => [kind, `By ${kind}`]);
    refill(
      this.shape,
      html("div", { class: "chips" }, html("small", {}, "Levels"), ...chips),
      unused.length > 0 && menu("Add a level", [["", "Add…"], ...unused], "", (key) => arrange([key, ...levels])),
      menu("Frames", frames, state.granularity, (granularity) => this.change({ granularity })),
      menu("Height", [["", "Even height"], ...heights], state.height, (height) => this.change({ height })),
    );
  }
}
