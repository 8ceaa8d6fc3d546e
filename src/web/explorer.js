// The page that `profdb serve` shows: it keeps the controls, the timeline and the open tab in step with the address
// and with the warehouse.

import { comparisonBanner } from "./comparison.js";
import { fill, html, menu, refill } from "./dom.js";
import { ask, forgetRequests, holdStill, Latest, queryUrl, serverUrl } from "./explorer_api.js";
import { Controls } from "./explorer_controls.js";
import { flamePanel } from "./explorer_flame.js";
import { overview } from "./explorer_history.js";
import { askDiff, reportPanels } from "./explorer_panels.js";
import { RegressionsPanel } from "./explorer_regressions.js";
import { isComparing, MEASURES, NO_BASE, NO_WINDOW, spanQuery } from "./explorer_state.js";
import { defaultMetric, DEFAULTS, streamsOf, viewQuery, windowQuery } from "./explorer_state.js";
import { TimelinePicker } from "./explorer_timeline.js";
import { counted, period, quantity } from "./format.js";
import { changeAddress, readAddress, themeButton, warningList } from "./page.js";

/** @typedef {import("./explorer_state.js").ExplorerState} ExplorerState */

const POLL_MS = 500;
// How often a relative span, such as the last hour, advances, and how often slow tabs are refreshed.
const SLOW_MS = 30000;
// A redraw would close an open menu, or take away what is being clicked.
const IN_USE = ":is(:active, select:open)";

/** @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}

/** @param {any} answer a report's shared fields */
function factsOf({ total, unit, aggregate, profiles, first_time, last_time, base_profiles }) {
  return [
    profiles > 0 && html("b", {}, quantity(total, unit ?? "") + (aggregate === "sum" ? "" : ` (${aggregate})`)),
    counted(profiles, "profile"),
    first_time && period(first_time, last_time),
    base_profiles !== undefined && `against ${counted(base_profiles, "profile")}`,
  ].map((fact) => fact && html("span", {}, fact));
}

function welcome() {
  return html(
    "div",
    { class: "card welcome" },
    html("h2", {}, "No profiles yet"),
    html("p", {}, "They appear here as they arrive. Load some with"),
    html("code", { class: "command" }, "profdb ingest --service api cpu.pb.gz"),
    html("p", {}, "or, if the server accepts pushes, give a Pyroscope agent this address, or run"),
    html("code", { class: "command" }, `curl --data-binary @cpu.pb.gz '${serverUrl("ingest", { service: "api" })}'`),
  );
}

class Explorer {
  constructor() {
    this.state = { ...DEFAULTS, ...readAddress(DEFAULTS) };
    /** @type {import("./explorer_state.js").Stream[]} */
    this.streams = [];
    this.isReady = false;
    // Whether queries are held at one moment. Nothing is fetched while that is changing.
    this.still = { isWanted: false, isSettled: true };
    /** @type {import("./explorer_panels.js").Seen} */
    this.seen = { revision: -1, ticks: 0 };
    this.drawn = { chart: "", panel: "", buttons: "" };
    /** @type {Record<string, string | undefined>} */
    this.problems = {};
    /** @type {string[]} */
    this.answerWarnings = [];
    /** @type {string[]} those of `diff`, whose verdict stands above every tab */
    this.verdictWarnings = [];

    this.flame = flamePanel();
    this.regressions = new RegressionsPanel();
    /** @type {Record<string, import("./explorer_panels.js").Panel>} */
    this.panels = {
      flame: this.flame,
      ...reportPanels((changes, step) => this.change(changes, step)),
      regressions: this.regressions,
    };
    this.controls = new Controls((changes) => this.change(changes));
    this.picker = new TimelinePicker((changes, isFinal) => this.change(changes, isFinal ? "push" : "none"));
    this.facts = html("p", { class: "facts" });
    this.buttons = html("div", { class: "choosers" });
    this.live = html("button", { class: "button live", click: () => this.toggleLive() }, html("i"), "Live");
    this.download = html("a", { class: "button", download: "profile.pb.gz", title: "Save as a pprof file" }, "pprof ↓");
    this.tabs = html("nav", { class: "tabs", "aria-label": "View" });
    this.alert = html("p", { class: "alert", role: "alert" });
    this.comparison = html("div");
    this.measure = html("div");
    this.warnings = html("div", { class: "notes" });
    this.panel = html("div", { class: "panel" });
    this.timeline = html("section", { class: "card timeline" });
    this.tasks = {
      streams: this.newTask("streams"),
      still: this.newTask("still", this.live),
      chart: this.newTask("chart", this.timeline),
      panel: this.newTask("panel", this.panel),
      comparison: this.newTask("comparison", this.comparison),
    };
    this.element = this.assemble();
  }

  assemble() {
    const { controls, picker } = this;
    const title = "Leave out all that came before; nothing is deleted";
    const restart = html("button", { class: "button", title, click: () => this.startFromNow() }, "Start from now");
    const brand = html("h1", {}, html("img", { src: "web/explorer.svg", alt: "" }), "profdb");
    const times = html("div", { class: "choosers times" }, controls.span, restart, this.live, themeButton());
    fill(this.timeline, html("header", {}, this.facts, picker.legend, this.buttons), picker.element);
    addEventListener("popstate", () => {
      this.state = { ...DEFAULTS, ...readAddress(DEFAULTS) };
      this.update();
    });
    addEventListener("keydown", (event) => {
      if (event.target === document.body && this.state.tab === "flame") this.flame.viewer.press(event);
    });
    return html(
      "main",
      { class: "app explorer" },
      html("header", { class: "top" }, brand, controls.selection, controls.filter, controls.chips, times),
      this.timeline,
      html("div", { class: "compared" }, this.comparison, this.measure),
      html("div", { class: "views" }, this.tabs, controls.shape, this.download),
      this.alert,
      this.warnings,
      this.panel,
    );
  }

  /**
   * @param {string} name
   * @param {HTMLElement} [element] that the task fills
   */
  newTask(name, element) {
    return new Latest((isBusy, error) => {
      element?.setAttribute("aria-busy", String(isBusy));
      if (isBusy) return;
      element?.classList.toggle("stale", Boolean(error));
      if (error && name === "comparison") {
        fill(this.comparison);
        this.verdictWarnings = [];
      }
      if (error && name === "panel") {
        fill(this.facts);
        this.drawn.panel = "";
      }
      this.setProblem(name, error?.message);
    });
  }

  /**
   * @param {string} source
   * @param {string | undefined} problem
   */
  setProblem(source, problem) {
    this.problems[source] = problem;
    const text = Object.values(this.problems).find(Boolean) ?? "";
    if (text !== this.alert.textContent) fill(this.alert, text);
  }

  /**
   * @param {Partial<ExplorerState>} changes
   * @param {import("./explorer_state.js").HistoryStep} step the steps of a drag stay out of the browser's history
   */
  change(changes, step = "push") {
    const isOtherService = (changes.service ?? this.state.service) !== this.state.service;
    const closesFinding = Object.keys(changes).some((name) => name !== "live");
    this.state = { ...this.state, ...(closesFinding && { finding: "" }), ...changes };
    if (step !== "none") changeAddress(this.state, DEFAULTS, step === "push");
    if (isOtherService) this.flame.viewer.forget();
    if (closesFinding) this.regressions.view.viewer.forget();
    this.update();
  }

  /** Holds every query at the moment when Live was turned off, or lets go. Returns whether that is settled. */
  followLive() {
    const isWanted = this.state.live !== "on";
    const { still } = this;
    if (isWanted === still.isWanted || !still.isSettled) return still.isSettled;
    this.still = { isWanted, isSettled: false };
    this.tasks.still.run([isWanted, this.seen], async () => {
      await holdStill(isWanted).catch((error) => {
        this.still = still;
        throw error;
      });
      this.still = { isWanted, isSettled: true };
      this.seen = { ...this.seen, ticks: this.seen.ticks + 1 };
      this.update();
    });
    return false;
  }

  toggleLive() {
    this.change({ live: this.state.live === "on" ? "off" : "on" });
  }

  async startFromNow() {
    // Pushes are timed by the server's clock, so relative spans use it too.
    const { time } = await ask("revision").catch(() => ({ time: new Date().toISOString() }));
    this.change({ since: time, until: "", ...NO_WINDOW, live: "on" });
  }

  /** Writes the default service and metric into the address, so that a new service does not change the view. */
  pinSelection() {
    const service = this.state.service || (this.streams[0]?.service ?? "");
    const metric = this.state.metric || defaultMetric(streamsOf(this.streams, service));
    if (service === this.state.service && metric === this.state.metric) return;
    this.state = { ...this.state, service, metric };
    changeAddress(this.state, DEFAULTS, false);
  }

  update() {
    if (!this.isReady) return;
    this.pinSelection();
    const { state, streams } = this;
    if (!Object.hasOwn(this.panels, state.tab)) state.tab = "flame";
    document.title = state.service ? `${state.service} · ${this.panels[state.tab].title} · profdb` : "profdb";
    this.element.classList.toggle("bare", !streams.length);
    this.live.setAttribute("aria-pressed", String(state.live === "on"));
    this.download.href = queryUrl("profile", viewQuery(state));
    this.controls.show(state, streams);
    this.picker.showState(state);
    this.showButtons();
    this.showWarnings();
    if (!streams.length) return void (this.panel.querySelector(".welcome") ?? fill(this.panel, welcome()));
    if (!this.followLive()) return;
    this.updatePanel();
    this.updateComparison();
    this.updateChart();
  }

  updateComparison() {
    const { state } = this;
    const comparing = isComparing(state);
    if (!comparing) fill(this.comparison);
    this.tasks.comparison.run(comparing && [viewQuery(state), this.seen], async () => {
      const answer = comparing && (await askDiff(state));
      fill(this.comparison, answer && isComparing(this.state) && comparisonBanner(answer));
      this.verdictWarnings = answer ? answer.warnings : [];
      this.showWarnings();
    });
  }

  showButtons() {
    const { from, to, tab, measure } = this.state;
    const [comparing, hasWindow, canSplit] = [isComparing(this.state), Boolean(from || to), this.picker.axis.count > 1];
    const key = JSON.stringify([comparing, hasWindow, canSplit, tab, measure]);
    if (key === this.drawn.buttons) return;
    this.drawn.buttons = key;
    /**
     * @param {string} text
     * @param {() => Partial<ExplorerState>} changes
     * @param {import("./dom.js").Attributes} more
     */
    const button = (text, changes, more = {}) =>
      html("button", { class: "button", click: () => this.change(changes()), ...more }, text);
    const zoomed = () => ({ since: windowQuery(this.state).from, until: windowQuery(this.state).to, ...NO_WINDOW });
    refill(
      this.buttons,
      !hasWindow && canSplit && html("small", {}, "Drag to pick a window"),
      hasWindow && !comparing && button("Zoom in", zoomed),
      hasWindow && button("Clear", () => ({ ...NO_WINDOW, ...NO_BASE })),
      button("Compare", () => (comparing ? NO_BASE : this.picker.suggestedBase()), {
        "aria-pressed": String(comparing),
        disabled: !comparing && !canSplit,
        title: "Compare the window with a base; Shift-drag picks one too",
      }),
    );
    /** @type {[string, string][]} */
    const measures = Object.entries(MEASURES).map(([value, [text]]) => [value, text]);
    refill(this.measure, comparing && menu("Measure", measures, measure, (chosen) => this.change({ measure: chosen })));
    const tabs = Object.entries(this.panels).map(([name, { title }]) =>
      button(title, () => ({ tab: name }), { class: false, "aria-current": name === tab && "page" }),
    );
    refill(this.tabs, ...tabs);
  }

  updateChart() {
    const query = spanQuery(this.state);
    const own = streamsOf(this.streams, this.state.service);
    const hasVersions = own.some((it) => it.labels.version?.length > 1);
    this.tasks.chart.run([query, hasVersions, this.seen], async () => {
      const chart = await overview(query, hasVersions);
      const key = JSON.stringify([chart?.etag, chart?.marks]);
      if (key !== this.drawn.chart) this.picker.showChart(chart);
      this.drawn.chart = key;
      this.showButtons();
    });
  }

  updatePanel() {
    const { state, seen } = this;
    const panel = this.panels[state.tab];
    const inputs = [state.tab, panel.inputs?.(state, seen) ?? [state, seen]];
    this.tasks.panel.run(inputs, async () => {
      const answer = await panel.load(state, seen);
      while (this.panel.querySelector(IN_USE)) await pause(50);
      const key = state.tab + answer.etag;
      if (state.tab !== this.state.tab || key === this.drawn.panel) return;
      this.drawn.panel = key;
      const element = panel.draw(answer);
      if (element.parentElement !== this.panel) fill(this.panel, element);
      fill(this.facts, ...factsOf(answer));
      this.answerWarnings = answer.warnings;
      this.showWarnings();
      panel.placed?.(element);
    });
  }

  showWarnings() {
    const { state } = this;
    const panel = this.panels[state.tab];
    const counts = streamsOf(this.streams, state.service).some(
      (it) => it.metric === state.metric && it.temporality === "cumulative",
    );
    const hasPast = counts && panel !== this.regressions && !windowQuery(state).from && !isComparing(state);
    const past = hasPast
      ? "this includes what each process counted before its first profile; a window leaves that out"
      : "";
    const all = new Set([panel.caveat?.(state) ?? "", past, ...this.answerWarnings, ...this.verdictWarnings]);
    fill(this.warnings, warningList([...all].filter(Boolean)));
  }

  /** @param {boolean} isSlowTick */
  async poll(isSlowTick) {
    const { revision } = await ask("revision");
    const hasRecovered = this.problems.poll;
    this.setProblem("poll", undefined);
    if (revision === this.seen.revision && !isSlowTick && !hasRecovered) return;
    forgetRequests();
    this.seen = { ...this.seen, revision, ticks: this.seen.ticks + Number(isSlowTick) };
    this.update();
    this.tasks.streams.run(this.seen, async () => {
      this.streams = (await ask("ls")).rows;
      this.isReady = true;
      this.update();
    });
  }

  async follow() {
    for (let lastTick = Date.now(); ; await pause(POLL_MS)) {
      if (this.isReady && (this.state.live !== "on" || document.hidden)) continue;
      const isSlowTick = Date.now() - lastTick > SLOW_MS;
      if (isSlowTick) lastTick = Date.now();
      await this.poll(isSlowTick).catch((error) => this.setProblem("poll", error.message));
    }
  }
}

const explorer = new Explorer();
document.body.append(explorer.element);
explorer.follow();
