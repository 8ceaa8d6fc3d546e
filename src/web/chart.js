// Charts of series over time: lines, stacked areas, sparklines and heat maps.

import { fill, html, svg, swatch } from "./dom.js";
import { minute, percent, quantity, unitScale, shortName } from "./format.js";
import { figures, hideTooltip, onPointing, showTooltip } from "./tooltip.js";

/** @typedef {{name: string, values: (number | null)[], color?: string}} Series null is a step with no profiles */
/** @typedef {{time: string, text: string, kind: "deploy" | "change", rank?: string | null}} Mark */

/**
 * @typedef {object} Timeline
 * @property {string} unit "share" is one too
 * @property {string | null} start
 * @property {number} step_ns
 * @property {string[]} [ranks] the versions that the steps are, if they are not times
 * @property {Series[]} series
 */

/**
 * @typedef {object} ChartOptions
 * @property {string} label
 * @property {boolean} [stacked]
 * @property {boolean} [sparkline] a small chart without axes or text
 * @property {Mark[]} [marks]
 * @property {string} [windowFrom] the time from which the chart is shaded
 * @property {{from: string, to: string, value: number}[]} [levels]
 */

/** @typedef {{left: number, right: number, top: number, bottom: number, x: (time: number) => number}} Frame */

const HOUR = 3600000;
// Up to this many steps are drawn flat, since a slope between two would show a change before it happened.
const MAX_FLAT_STEPS = 40;
// As in src/pages/palette.c: cpu, lock, io, sleep and gc, then the user's own.
const CATEGORY_COLORS = [
  "#f6813a",
  "#e86fb8",
  "#4c8df6",
  "#22b3b0",
  "#9b6ff0",
  "#3fb56f",
  "#f0ba2b",
  "#be8a5e",
  "#55bdee",
  "#9cbf3b",
  "#ee5a5f",
  "#7378e0",
];

/** @typedef {{time: string, version: string, rollback: boolean}} Deploy */

/**
 * @param {Deploy[]} deploys
 * @returns {Mark[]}
 */
export function deployMarks(deploys) {
  return deploys.map(({ time, version, rollback }) => ({
    time,
    text: (rollback ? "↩ " : "") + version,
    kind: "deploy",
  }));
}

/** @param {number} position among the categories */
export function colorOfCategory(position) {
  return CATEGORY_COLORS[position % CATEGORY_COLORS.length];
}

/**
 * @param {number | null} value
 * @param {string} unit
 */
export function valueText(value, unit) {
  return unit === "share" ? percent(value) : quantity(value, unit);
}

/** @param {Timeline} timeline */
export function extent({ start, step_ns, ranks, series }) {
  // Versions are drawn as if each took an hour.
  const [first, step] = ranks ? [0, HOUR] : [Date.parse(start ?? ""), step_ns / 1e6];
  const count = series[0]?.values.length ?? 0;
  return { first, step, count, last: first + step * count };
}

/**
 * Among versions, only the marks that name one have a place.
 * @param {Timeline} timeline
 * @param {Mark[]} marks
 */
function marksOn({ ranks }, marks) {
  if (!ranks) return marks;
  return marks.flatMap((mark) => {
    const at = typeof mark.rank === "string" ? ranks.indexOf(mark.rank) : -1;
    return at < 0 ? [] : [{ ...mark, time: new Date(at * HOUR).toISOString() }];
  });
}

/**
 * An SVG that is drawn again whenever its size changes.
 * @param {string} className
 * @param {string} label
 * @param {(width: number, height: number) => import("./dom.js").Child[]} draw
 */
function responsive(className, label, draw) {
  const picture = svg("svg", { role: "img", "aria-label": label });
  const element = html("div", { class: className }, picture);
  new ResizeObserver(
    () => element.clientWidth && fill(picture, ...draw(element.clientWidth, element.clientHeight)),
  ).observe(element);
  return element;
}

/**
 * Round tick values whose range includes zero and all the given values.
 * @param {number[]} values
 * @param {string} unit
 */
function valueTicks(values, unit) {
  const [min, max] = values.reduce(([low, high], it) => [Math.min(low, it), Math.max(high, it)], [0, 0]);
  const [size, symbol] = unit === "share" ? [0.01, "%"] : unitScale(Math.max(max, -min), unit);
  const rough = ((max - min) / size || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((multiple) => multiple * power >= rough * 0.999) ?? 10);
  const first = Math.floor(min / size / step);
  const count = Math.max(2, Math.ceil(max / size / step - 0.001) - first + 1);
  return Array.from({ length: count }, (_, at) => {
    const shown = Number(((first + at) * step).toPrecision(6));
    return { value: shown * size, text: shown ? shown + (symbol.length > 6 ? "" : symbol) : "0" };
  });
}

/**
 * @param {Timeline} timeline
 * @param {Frame} frame
 */
function timeAxis(timeline, { left, right, bottom, x }) {
  const { first, last, count } = extent(timeline);
  if (timeline.ranks) {
    const stride = Math.ceil((count * 84) / (right - left));
    return timeline.ranks.flatMap((rank, at) => {
      const middle = x((at + 0.5) * HOUR);
      const fits = at % stride === stride >> 1 && middle < right - 36;
      return fits ? [svg("text", { x: middle, y: bottom + 16, "text-anchor": "middle" }, rank.slice(0, 12))] : [];
    });
  }
  const minHours = ((last - first) * 70) / (right - left) / HOUR;
  const step =
    HOUR *
    ([1 / 360, 1 / 120, 1 / 60, 1 / 12, 0.25, 1, 3, 6, 12, 24, 48, 96, 168, 336].find((it) => it >= minHours) ??
      24 * Math.ceil(minHours / 24));
  const labels = [];
  for (let time = Math.ceil(first / step) * step; time <= last; time += step) {
    const day = new Date(time).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
    const text = time % (24 * HOUR) ? new Date(time).toISOString().slice(11, step < 60000 ? 19 : 16) : day;
    if (x(time) < right - 14) labels.push(svg("text", { x: x(time), y: bottom + 16, "text-anchor": "middle" }, text));
  }
  return labels;
}

/**
 * @param {Mark[]} marks
 * @param {Frame} frame
 * @param {boolean} sparkline
 */
function markLines(marks, { left, right, top, bottom, x }, sparkline) {
  let free = 0;
  return marks.flatMap(({ time, text, kind }) => {
    const at = Math.round(x(Date.parse(time))) + 0.5;
    if (at < left || at > right + 1) return [];
    const caption = text.length > 24 ? `${text.slice(0, 10)}…${text.slice(-13)}` : text;
    const from = Math.min(at - 2, right - 6.5 * caption.length);
    const hasRoom = !sparkline && from >= free;
    if (hasRoom) free = from + 6.5 * caption.length + 8;
    const line = svg("line", { class: kind, x1: at, x2: at, y1: top, y2: bottom });
    return [line, hasRoom && svg("text", { class: kind, x: from, y: top - 6 }, caption)];
  });
}

/**
 * A line and the area under it for each run of steps with values. A single empty step is taken for jitter, not a gap.
 * @param {Timeline} timeline
 * @param {Frame} frame
 * @param {(value: number) => number} y
 * @param {boolean} stacked
 */
function seriesPaths(timeline, { x }, y, stacked) {
  const { first, step, count } = extent(timeline);
  const floor = new Array(count).fill(0);
  return timeline.series.flatMap(({ values, color }) => {
    /** @type {{time: number, low: number, high: number}[][]} */
    const runs = [];
    values.forEach((value, at) => {
      if (value === null) return;
      if ((values[at - 1] ?? values[at - 2] ?? null) === null) runs.push([]);
      const isLast = (values[at + 1] ?? values[at + 2] ?? null) === null;
      const run = runs[runs.length - 1];
      for (const part of count <= MAX_FLAT_STEPS ? [0, 1] : [run.length ? 0.5 : 0, isLast ? 1 : 0.5]) {
        run.push({ time: first + (at + part) * step, low: floor[at], high: floor[at] + value });
      }
      if (stacked) floor[at] += value;
    });
    const edge = (/** @type {typeof runs[0]} */ run, /** @type {"low" | "high"} */ side) =>
      run.map((point) => `${x(point.time).toFixed(1)},${y(point[side]).toFixed(1)}`).join("L");
    const area = runs.map((run) => `M${edge(run, "high")}L${edge(run.toReversed(), "low")}Z`).join("");
    const line = runs.map((run) => `M${edge(run, "high")}`).join("");
    const style = color && `color:${color}`;
    return [
      svg("path", { class: stacked ? "layer" : "area", d: area, style }),
      !stacked && svg("path", { class: "line", d: line, style }),
    ];
  });
}

/**
 * @param {Timeline} timeline
 * @param {number} at a step
 * @param {Mark[]} marks
 */
function describeStep(timeline, at, marks) {
  const { first, step } = extent(timeline);
  const start = first + at * step;
  const rows = timeline.series
    .toReversed()
    .map(({ name, values, color }) => [
      html("span", {}, color && swatch(color), shortName(name)),
      values[at] === null ? "no profiles" : valueText(values[at], timeline.unit),
    ]);
  const within = marks.filter(({ time }) => Date.parse(time) >= start && Date.parse(time) < start + step);
  const events = within.map(({ kind, text }) => [kind === "deploy" ? "Deploy" : "Change", text]);
  const time = `${minute(start)}${step < 60000 ? new Date(start).toISOString().slice(16, 19) : ""} UTC`;
  return [html("h4", {}, timeline.ranks?.[at] ?? time), figures([...rows, ...events])];
}

/**
 * @param {Timeline} timeline
 * @param {ChartOptions} options
 */
export function timeChart(
  timeline,
  { label, stacked = false, sparkline = false, marks = [], windowFrom, levels = [] },
) {
  const { first, last, count, step } = extent(timeline);
  if (count < (sparkline ? 2 : 1)) return sparkline ? html("span") : html("p", { class: "empty" }, "No data.");
  marks = marksOn(timeline, marks);
  const sums = timeline.series[0].values.map((_, at) =>
    timeline.series.reduce((sum, it) => sum + (it.values[at] ?? 0), 0),
  );
  const values = stacked ? sums : timeline.series.flatMap((series) => series.values.map((value) => value ?? 0));
  const ticks = valueTicks(values, timeline.unit);
  const [min, max] = sparkline
    ? [Math.min(0, ...values), Math.max(0, ...values) || 1]
    : [ticks[0].value, ticks[ticks.length - 1].value];
  const left = sparkline ? 0 : 10 + 6.2 * Math.max(...ticks.map((tick) => tick.text.length));
  // Among flat steps, a mark goes at the start of the one that it changed.
  const placed = (/** @type {string} */ time) =>
    count > MAX_FLAT_STEPS || !marks.some((mark) => mark.time === time)
      ? time
      : new Date(first + Math.floor((Date.parse(time) - first) / step) * step).toISOString();
  const cursor = svg("line", { class: "cursor", y2: "100%" });
  const element = responsive(sparkline ? "chart spark" : "chart", label, (right, height) => {
    const [top, bottom] = sparkline ? [2, height - 1] : [20, height - 22];
    const x = (/** @type {number} */ time) => left + ((right - left) * (time - first)) / (last - first);
    const y = (/** @type {number} */ value) => bottom - ((bottom - top) * (value - min)) / (max - min);
    const frame = { left, right, top, bottom, x };
    const within = (/** @type {string} */ time) => Math.min(right, Math.max(left, x(Date.parse(placed(time)))));
    const grid = ticks.flatMap(({ value, text }) => [
      svg("line", {
        class: "grid",
        x1: left,
        x2: right,
        y1: Math.round(y(value)) + 0.5,
        y2: Math.round(y(value)) + 0.5,
      }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, text),
    ]);
    return [
      windowFrom &&
        !timeline.ranks &&
        Date.parse(windowFrom) > first &&
        svg("rect", {
          class: "window",
          x: within(windowFrom),
          y: top,
          width: right - within(windowFrom),
          height: bottom - top,
        }),
      ...(sparkline ? [] : [...grid, ...timeAxis(timeline, frame)]),
      ...seriesPaths(timeline, frame, y, stacked),
      ...levels.map(({ from, to, value }) =>
        svg("line", { class: "level", x1: within(from), x2: within(to), y1: y(value), y2: y(value) }),
      ),
      ...markLines(
        marks.map((mark) => ({ ...mark, time: placed(mark.time) })),
        frame,
        sparkline,
      ),
      cursor,
    ];
  });
  onPointing(element, (event) => {
    const box = element.getBoundingClientRect();
    const stepWidth = (box.width - left) / count;
    const at = Math.min(count - 1, Math.max(0, Math.floor((event.clientX - box.left - left) / stepWidth)));
    cursor.setAttribute("transform", `translate(${left + (at + 0.5) * stepWidth})`);
    showTooltip(event, ...describeStep(timeline, at, marks));
  });
  return element;
}

/** @param {(number | null)[]} values */
function median(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  return sorted[Math.floor(sorted.length / 2)] ?? 0;
}

/**
 * A row for each series and a cell for each step.
 * @param {Timeline} timeline
 * @param {boolean} relative colours each cell against its row's median, instead of by its value
 * @param {Mark[]} marks
 */
export function heatMap(timeline, relative, marks) {
  const { first, last, count } = extent(timeline);
  const { series } = timeline;
  marks = marksOn(timeline, marks);
  const [top, rowHeight] = [20, 17];
  const largest = Math.max(...series.flatMap((it) => it.values.map((value) => Math.abs(value ?? 0)))) || 1;
  const leftFor = (/** @type {number} */ width) => Math.min(300, Math.round(width * 0.36));
  const element = responsive("chart heat", "Functions over time", (right) => {
    const [left, bottom] = [leftFor(right), top + series.length * rowHeight];
    const x = (/** @type {number} */ time) => left + ((right - left) * (time - first)) / (last - first);
    const width = (right - left) / count;
    const letters = Math.floor((left - 8) / 6.3);
    const rows = series.flatMap(({ name, values }, row) => {
      const [y, usual, short] = [top + row * rowHeight, median(values), shortName(name)];
      const cells = values.map((value, at) => {
        const strength = relative
          ? (2 * ((value ?? 0) - usual)) / (Math.abs(usual) || largest)
          : (value ?? 0) / largest;
        const opacity = relative ? Math.min(1, Math.abs(strength)) ** 1.5 : Math.abs(strength) ** 0.6;
        // As in a line, a single empty step is jitter. Left blank, it would read as a share of nothing.
        const steps = values[at + 1] === null && (values[at + 2] ?? null) !== null ? 2 : 1;
        const place = { x: left + at * width, y, width: steps * width - (width > 6 ? 1 : 0), height: rowHeight - 1 };
        return (
          value !== null &&
          svg("rect", { ...place, class: strength < 0 ? "cold" : "hot", opacity: 0.03 + 0.97 * opacity })
        );
      });
      const text = short.length > letters ? `…${short.slice(1 - letters)}` : short;
      return [svg("text", { class: "name", x: left - 8, y: y + 12, "text-anchor": "end" }, text), ...cells];
    });
    const frame = { left, right, top, bottom, x };
    return [...rows, ...timeAxis(timeline, frame), ...markLines(marks, frame, false)];
  });
  element.style.height = `${top + series.length * rowHeight + 22}px`;
  onPointing(element, (event) => {
    const box = element.getBoundingClientRect();
    const at = Math.floor(((event.clientX - box.left - leftFor(box.width)) / (box.width - leftFor(box.width))) * count);
    const row = series[Math.floor((event.clientY - box.top - top) / rowHeight)];
    if (!row || at < 0 || at >= count) return hideTooltip();
    const usual = figures([["Its median", valueText(median(row.values), timeline.unit)]]);
    showTooltip(event, ...describeStep({ ...timeline, series: [row] }, at, marks), usual);
  });
  return element;
}
