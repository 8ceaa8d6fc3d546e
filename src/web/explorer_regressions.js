// The explorer's Regressions tab: the findings of the whole span or the causes in a comparison, and one of them open.

import { suspectSection, verdictBanner } from "./comparison.js";
import { factList, fill, flushCard, html, liveLink } from "./dom.js";
import { ask } from "./explorer_api.js";
import { MIN_FRACTION } from "./explorer_flame.js";
import { chartFindings } from "./explorer_history.js";
import { askDiff, SOURCE_CONTEXT } from "./explorer_panels.js";
import { isComparing, linkTo, spanQuery, viewQuery } from "./explorer_state.js";
import { FindingView } from "./finding_view.js";
import { findingFacts, findingList, findingRow, findingTitle } from "./findings.js";
import { counted, percent, points, quantity, ratioText, shortName, signed } from "./format.js";

/** @typedef {import("./explorer_state.js").ExplorerState} ExplorerState */

const MAX_CHARTS = 20;
const MAX_FINDING_LINES = 40;

/**
 * @param {any} answer of `regress`
 * @param {ExplorerState} state
 */
function searchBanner({ verdict, reason, profiles, detectable_large }, { metric, where }) {
  const conditions = where.length ? ` with ${where.join(" and ")}` : "";
  const searched = `It searched ${counted(profiles, "profile")} of ${metric}${conditions}`;
  const missed = detectable_large
    ? `, and could have missed ${ratioText(1 + detectable_large)} in a function with 10% of the cost`
    : "";
  return verdictBanner(
    verdict,
    verdict === "unknown" ? `Cannot tell: ${reason}` : reason,
    html("p", {}, searched, missed, "."),
  );
}

/** @param {any} answer of `diff` */
function causeList({ rows, measure, unit }) {
  const byShare = measure === "share";
  const causes = rows
    .filter((/** @type {any} */ row) => row.cause === "regression")
    .map((/** @type {any} */ row) => {
      const sides = byShare
        ? [row.base_total_share, row.total_share].map(percent)
        : [row.base_total, row.total].map((it) => quantity(it, unit));
      return findingRow({
        link: () => linkTo({ finding: row.name }),
        title: [html("span", { title: row.name }, shortName(row.name))],
        facts: [row.file],
        figures: [
          [byShare ? points(row.total_change) : signed(row.total_change, unit), "in total"],
          [ratioText(row.ratio), sides.join(" → ")],
        ],
      });
    });
  return causes.length > 0 && flushCard(...causes);
}

export class RegressionsPanel {
  title = "Regressions";

  constructor() {
    /** @type {{key: string, answer?: any}} the last search, which opening and closing a finding does not repeat */
    this.search = { key: "" };
    /** @type {import("./explorer_api.js").Query} */
    this.openQuery = {};
    this.view = new FindingView((wanted) =>
      ask("flame", { ...this.openQuery, format: "view", min_fraction: MIN_FRACTION, ...wanted }),
    );
    this.list = html("div", { class: "stack" });
    this.listed = "";
    this.heading = html("header", { class: "opened" });
    this.opened = html("div", { class: "stack detail" }, this.heading, this.view.element);
    /** @type {(() => void) | null} puts the list back as it was when a finding was opened */
    this.restore = null;
  }

  /**
   * A search takes too long to follow every push.
   * @param {ExplorerState} state
   * @param {import("./explorer_panels.js").Seen} seen
   */
  inputs(state, seen) {
    return [isComparing(state) ? [viewQuery(state), seen] : [spanQuery(state), seen.ticks], state.finding];
  }

  /** @param {ExplorerState} state */
  caveat(state) {
    const ignoresWindow = (state.from || state.to) && !isComparing(state) && !state.finding;
    return ignoresWindow ? "regressions are searched in the whole timeline, not in the window" : "";
  }

  /**
   * @param {ExplorerState} state
   * @param {import("./explorer_panels.js").Seen} seen
   */
  async load(state, seen) {
    const [comparing, key] = [isComparing(state), JSON.stringify(this.inputs(state, seen)[0])];
    if (key !== this.search.key) {
      this.search = { key, answer: await (comparing ? askDiff(state) : ask("regress", spanQuery(state))) };
    }
    const { answer } = this.search;
    const row = answer.rows.find((/** @type {any} */ it) => state.finding === (comparing ? it.name : it.id));
    if (!comparing) await chartFindings(row ? [row] : answer.rows.slice(0, MAX_CHARTS), spanQuery(state));
    if (!row) {
      const gone = state.finding ? ["the finding in this address is not among those of this selection and span"] : [];
      return {
        ...answer,
        state,
        warnings: [...gone, ...answer.warnings],
        listed: answer.etag,
        etag: answer.etag + state.finding,
      };
    }
    const { diff, heatmap } = row.queries ?? {
      diff: viewQuery(state),
      heatmap: { ...viewQuery(state), function: row.name },
    };
    const [flame, heat] = await Promise.all([
      ask("flame", { ...diff, function: row.name ?? row.function, format: "function" }),
      ask("heatmap", {
        ...heatmap,
        sort: heatmap.function ? "total" : "self",
        limit: MAX_FINDING_LINES,
        context: SOURCE_CONTEXT,
      }),
    ]);
    const evidence = { finding: comparing ? null : row, flame, heat };
    return { ...answer, warnings: [], evidence, query: diff, etag: flame.etag + heat.etag };
  }

  /** @param {any} answer */
  draw(answer) {
    if (answer.evidence) return this.open(answer.evidence, answer.query);
    if (answer.listed === this.listed) return this.list;
    this.listed = answer.listed;
    const { state, rows, suspects } = answer;
    const found = isComparing(state)
      ? [causeList(answer) || html("p", { class: "empty" }, "No function is a proven regression against the base.")]
      : [searchBanner(answer, state), rows.length > 0 && findingList(rows, ({ id }) => linkTo({ finding: id }))];
    return fill(this.list, ...found, suspectSection(suspects));
  }

  /**
   * @param {import("./finding_view.js").Evidence} evidence
   * @param {import("./explorer_api.js").Query} query
   */
  open(evidence, query) {
    const holder = this.list.parentElement;
    if (holder) {
      const [{ scrollTop }, top] = [holder, scrollY];
      const at = [...this.list.querySelectorAll("a")].findIndex((link) => link === document.activeElement);
      this.restore = () => {
        holder.scrollTop = scrollTop;
        scrollTo(0, top);
        this.list.querySelectorAll("a")[at]?.focus({ preventScroll: true });
      };
      scrollTo(0, 0);
    }
    const { finding, flame } = evidence;
    const back = liveLink(() => linkTo({ finding: "" }), {}, "Regressions");
    const title = html("h2", {}, back, " › ", findingTitle(flame.start.function));
    fill(this.heading, title, factList(finding ? findingFacts(finding) : []));
    this.openQuery = query;
    this.view.viewer.followAddress();
    this.view.show(evidence);
    return this.opened;
  }

  /** @param {HTMLElement} element */
  placed(element) {
    if (element !== this.list) return;
    this.restore?.();
    this.restore = null;
  }
}
