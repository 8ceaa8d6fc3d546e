// The explorer has no engine of its own: for any window, labels and base, each tab has the command line's figures.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertFigure, HOURS, loadFleet, START, VERSIONS } from "./fleet.js";
import { cellsOf, launchChromium, scanRow, seededDraws, serve, settled } from "./support.js";

const ROUNDS = 14;
const MEASURE_FLAGS = { "": [], absolute: ["--absolute"], rate: ["--rate"] };
const browser = await launchChromium();
after(() => browser.close());

/** The rounds take turns at the kinds of base, so that every seed has each. */
function randomView(draw, round) {
  const pick = (...choices) => choices[draw(choices.length)];
  const time = (hour) => new Date(1000 * (START + 3600 * hour)).toISOString();
  const window = (prefix) => {
    const first = draw(HOURS - 48);
    return { [`${prefix}from`]: time(first), [`${prefix}to`]: time(first + 24 + draw(HOURS / 2)) };
  };
  const [older, newer] = pick(["v1", "v2"], ["v2", "v3"], ["v1", "v3"]);
  const kinds = [
    () => ({ ...window(""), where: pick("", "instance=a", `version=${pick(...VERSIONS)}`) }),
    () => ({ where: `version=${newer}`, base_where: `version=${older}` }),
    () => ({ base_where: pick("instance=b", `version=${older}`), ...pick({}, window("")) }),
    () => ({ ...window("base_"), where: pick("", "instance!=a") }),
    () => ({ ...window(""), ...window("base_") }),
    () => pick({ base_where: "version=v22" }, { base_from: time(-48), base_to: time(-24) }),
    () => ({ where: pick("version=~v[12]", "instance=b"), since: time(draw(48)) }),
  ];
  const view = {
    service: pick("api", "jobs"),
    ...pick({}, {}, { focus: "flush|route" }),
    ...kinds[round % kinds.length](),
  };
  const compares = Object.keys(view).some((name) => name.startsWith("base_"));
  return { view, compares, measure: compares ? pick("", "", "absolute", "rate") : "" };
}

function flagsOf(view) {
  const given = Object.entries(view).filter(([, value]) => value);
  return given.map(([name, value]) => `--${name === "since" ? "from" : name.replace("_", "-")}=${value}`);
}

async function assertFacts(page, answer, message) {
  const facts = await page.locator(".timeline .facts span").allInnerTexts();
  const counts = facts.filter((it) => /profiles?$/.test(it)).map((it) => Number(/\d+/.exec(it)));
  assert.deepEqual(
    counts,
    [answer.profiles, answer.base_profiles].filter((it) => it !== undefined),
    message,
  );
  const shown = await page.locator(".notes li").allTextContents();
  const words = (text) => text.replace(/--|[`_-]/g, "");
  for (const warning of answer.warnings) {
    assert.ok(shown.map(words).includes(words(warning)), `${message}: ${warning} in ${shown}`);
  }
}

const CHECKS = {
  async flame(page, run, { compares }) {
    const tree = compares ? run("diff", "--tree") : run("tree");
    await assertFacts(page, tree);
    const boxes = await scanRow(page.locator(".main > .graph"), 2);
    const nodes = (tree.root.c?.[0].c ?? []).filter((it) => it.t);
    assert.deepEqual(
      boxes.map((box) => box.name),
      nodes.map((node) => node.n),
    );
    const width = await page.locator(".main > .graph canvas").evaluate((canvas) => canvas.clientWidth);
    boxes.forEach((box, at) =>
      assert.ok(Math.abs(box.right - box.left - (width * nodes[at].t) / tree.root.t) < 2, box.name),
    );
    const changes = await cellsOf(page.locator(".hotspots tbody tr:has(.change)"));
    const { rows } = tree.base_profiles ? run("diff") : { rows: [] };
    assert.equal(changes.length, rows.length);
    for (const cells of tree.profiles ? changes : []) {
      assertFigure(cells.at(-1), rows.find((it) => it.name === cells[0]).total_change, cells[0]);
    }
  },

  async hotspots(page, run, { compares }) {
    const answer = run(compares ? "diff" : "top");
    await assertFacts(page, answer);
    const rows = await page
      .locator(".functions tbody tr")
      .evaluateAll((all) =>
        all.map((row) =>
          [".name [title]", ".self span", ".total span", ".total_change", ".cause"].map(
            (it) => row.querySelector(it)?.firstChild?.textContent,
          ),
        ),
      );
    assert.deepEqual(
      rows.map(([name]) => name),
      answer.rows.map((it) => it.name),
    );
    for (const [at, [name, self, total, change, mark]] of answer.profiles ? rows.entries() : []) {
      const row = answer.rows[at];
      assertFigure(self, row.self_share, name);
      assertFigure(total, row.total_share, name);
      if (answer.base_profiles) assertFigure(change, row.total_change, name);
      if (row.cause || !answer.base_profiles) assert.equal(mark, row.cause ?? undefined, name);
    }
  },

  async categories(page, run, { compares, measure }) {
    const answer = run("categories");
    await assertFacts(page, answer);
    if (compares) await assertFacts(page, { ...run("diff"), warnings: [] }, "the same sides as diff");
    const [shares, notes] = await Promise.all(["b", "small"].map((it) => page.locator(`.tiles ${it}`).allInnerTexts()));
    for (const [at, row] of answer.profiles ? answer.rows.entries() : []) {
      assertFigure(shares[at], row.share, row.category);
      const change = notes[at].split(", ")[1];
      if (answer.base_profiles) assertFigure(change, measure ? row.value_change : row.share_change, row.category);
      else assert.equal(change, undefined);
    }
  },

  async lines(page, run) {
    const answer = run("heatmap");
    await assertFacts(page, answer);
    const rows = await cellsOf(page.locator(".lines tr:has(td)"));
    assert.equal(rows.length, answer.rows.length);
    for (const row of answer.profiles ? answer.rows : []) {
      const cells = rows.find((it) => it.at(-2) === String(row.line ?? row.base_line) && it.at(-1) === row.function);
      assertFigure(cells.at(-3), answer.base_profiles ? row.change : row.total_share, `${row.file}:${row.line}`);
    }
  },

  async regressions(page, run, { compares, view }, warehouse) {
    // A search covers the whole span.
    const answer = compares ? run("diff") : warehouse.json("regress", ...flagsOf({ ...view, from: "", to: "" }));
    await assertFacts(page, answer);
    const names = answer.rows.flatMap((it) =>
      compares ? (it.cause === "regression" ? it.name : []) : (it.function ?? "The whole service"),
    );
    assert.deepEqual(await page.locator(".finding h3 span:first-child").allInnerTexts(), names);
    const banner = page.locator(".verdict");
    assert.ok((await banner.getAttribute("class")).split(" ").includes(answer.verdict));
    assert.ok((await banner.textContent()).includes(answer.reason.replace(/.*--.*/, "")), answer.reason);
    if (compares) {
      assert.deepEqual(await banner.locator("code").allInnerTexts(), [...answer.base_where, ...answer.where]);
    }
    return names.length;
  },
};

test("every tab agrees with the command line, for random windows, labels and bases", async (t) => {
  const { warehouse, open } = await serve(t, browser, loadFleet);
  const page = await open();
  const draw = seededDraws(5);
  let regressions = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const chosen = randomView(draw, round);
    const run = (...words) => warehouse.json(...words, ...flagsOf(chosen.view), ...MEASURE_FLAGS[chosen.measure]);
    for (const [tab, check] of Object.entries(CHECKS)) {
      const hash = String(
        new URLSearchParams(Object.entries({ ...chosen.view, measure: chosen.measure, tab }).filter(([, it]) => it)),
      );
      await page.evaluate(
        (hash) =>
          new Promise((done) => {
            addEventListener("hashchange", done, { once: true });
            location.hash = hash;
          }),
        hash,
      );
      await settled(page);
      regressions +=
        (await check(page, run, chosen, warehouse).catch((error) => {
          throw new Error(`at #${hash}`, { cause: error });
        })) ?? 0;
    }
  }
  assert.ok(regressions > 0);
});
