// From every finding to its graph and its lines, in the report and the explorer, in Chromium and Firefox.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { assertFigure, loadFleet, loadLeak, makeRepository, runCommand } from "./fleet.js";
import {
  boxAt,
  cellsOf,
  launchChromium,
  launchFirefox,
  openPage,
  scanRow,
  serve,
  settled,
  Warehouse,
} from "./support.js";

const SHORT_WINDOW = { viewport: { width: 1100, height: 380 } };

/** Checks an open finding against its own command, and against `tree` and `heatmap` for the same two sides. */
async function assertShowsFinding(page, warehouse, finding) {
  const view = page.locator(".finding-view");
  await view.locator(".evidence .command", { hasText: finding.command }).waitFor();
  await settled(page);
  await view.locator(".evidence line.change").waitFor({ state: "attached" });

  const diff = runCommand(warehouse, finding.command);
  const row = diff.rows.find((it) => it.name === finding.function);
  const suffix = diff.measure === "share" ? "_share" : "";
  const sums = await cellsOf(view.getByLabel("The function").locator("tbody tr"));
  for (const [at, of] of ["total", "self"].entries()) {
    const numbers = [row[`base_${of}${suffix}`], row[of + suffix], row[`${of}_change`]];
    numbers.forEach((number, column) => assertFigure(sums[at][column + 1], number, `${finding.function} ${of}`));
  }
  assert.match(
    await view.locator("#graph .sides").innerText(),
    new RegExp(`Before[^]*\\D${diff.base_profiles} profile[^]*After[^]*\\D${diff.profiles} profile`),
  );

  const callers = await cellsOf(view.getByLabel("Called by").locator("tbody tr"));
  const nodes = [runCommand(warehouse, `${finding.command} --tree`).root];
  const expected = new Map();
  for (const node of nodes) {
    const call = node.c?.find((it) => it.n === finding.function);
    if (call) expected.set(node.n, (expected.get(node.n) ?? 0) + call.d);
    nodes.push(...(node.c ?? []).filter((it) => it !== call));
  }
  assert.deepEqual(callers.map(([name]) => name).sort(), [...expected.keys()].sort());
  for (const [name, , , change] of callers) assertFigure(change, expected.get(name), name);

  const [root, ...others] = await scanRow(view.getByRole("application", { name: "Flame graph" }), 0);
  assert.deepEqual([root.name, others], [finding.function, []]);
  assert.ok(root.color[0] > root.color[2] + 40, "the function is orange");

  const versions = suffix && `--where version=${finding.version} --base-where version=${finding.last_good_version}`;
  const heat = runCommand(
    warehouse,
    `${finding.command.replace("diff", "heatmap")} ${versions} --function '${finding.function}'`,
  );
  const lines = await cellsOf(view.locator("#lines tr:has(td)"));
  assert.ok(heat.rows.some((it) => it.change > 0));
  for (const line of heat.rows) {
    const cells = lines.find((it) => it[3] === String(line.line ?? line.base_line));
    const numbers = [line[`base_total${suffix}`], line[`total${suffix}`], line.change];
    numbers.forEach((number, column) => assertFigure(cells[column], number, `line ${line.line}`));
  }
  return { sums, lines };
}

function fleetFindings(warehouse) {
  const { rows } = warehouse.json("regress");
  const found = rows.map((it) => `${it.service} ${it.function} ${it.version}`).sort();
  assert.deepEqual(found, ["api encode (codec.py) v2", "api store (disk.py) v3", "jobs store (disk.py) v2"]);
  return rows;
}

async function assertShowsGit(page) {
  await page.locator(".finding", { hasText: "encode" }).click();
  await page.locator(".commits").waitFor();
  const commits = await page.locator(".commits li").allInnerTexts();
  assert.match(commits.join("|"), /^\w{10}\s*Sort the <keys>\s*changes the function\|\w{10}\s*Say hello$/);
  assert.match(await page.locator("#changed-lines .added").innerText(), /sort_keys=True\) # <b>/);
  assert.match(
    await page.locator("#lines").innerText(),
    /7\s+def encode[^]*\+[\d.]+ pp\s+9\s+return json.dumps\(value, sort_keys/,
  );
}

for (const [name, launch] of Object.entries({ Chromium: launchChromium, Firefox: launchFirefox })) {
  describe(name, () => {
    let launched;
    const start = () => (launched ??= launch());
    after(async () => (await launched)?.close());

    test("the report leads from every finding to its graph and lines, and back", async (t) => {
      const warehouse = new Warehouse(t);
      loadFleet(warehouse);
      warehouse.run(["report", "-o", "out", "--to", "2026-01-13"]);
      const page = await openPage(t, await start(), warehouse.url("out/index.html"), SHORT_WINDOW);
      await page.getByRole("button", { name: "Service", exact: true }).click();
      await page.getByRole("button", { name: "Service" }).click();
      for (const [at, finding] of fleetFindings(warehouse).entries()) {
        const link = page.locator("#new-regressions .finding").nth(at);
        await link.evaluate((it) => it.scrollIntoView({ block: "center" }));
        const top = await page.evaluate(() => scrollY);
        await link.click();
        await assertShowsFinding(page, warehouse, finding);
        await page.evaluate(() => history.back());
        await page.waitForFunction(
          (top) => top > 0 && Math.abs(scrollY - top) < 2 && document.querySelector(".services"),
          top,
        );
        assert.deepEqual(await page.locator("td.service").allInnerTexts(), ["jobs", "api"]);
      }

      await page.locator("td.service a", { hasText: "api" }).click();
      await page.locator("#regressions .finding", { hasText: "encode" }).click();
      await page.getByLabel("Called by").getByText("flush").click();
      assert.deepEqual(await page.locator(".crumbs li").allInnerTexts(), ["encode (codec.py)", "flush (app.py)"]);
      await page.getByRole("button", { name: "Whole service" }).click();
      await page.getByRole("button", { name: "Top down" }).click();
      const graph = page.getByRole("application", { name: "Flame graph" });
      const lit = (await scanRow(graph, 2)).filter((box) => box.color[3] === 255);
      assert.deepEqual(lit.map((box) => box.name).sort(), ["flush (app.py)", "route (app.py)"]);
    });

    test("the explorer leads from every finding to its graph and lines, and back", async (t) => {
      const { warehouse, open } = await serve(t, await start(), loadFleet);
      const page = await open("#service=*&tab=regressions", SHORT_WINDOW);
      const place = () => page.evaluate(() => [scrollY, document.querySelector(".panel").scrollTop]);
      const findings = fleetFindings(warehouse);
      for (const [at, finding] of findings.entries()) {
        const link = page.locator(".finding").nth(at);
        await link.evaluate((it) => it.scrollIntoView({ block: "center" }));
        const left = await place();
        await link.click();
        await assertShowsFinding(page, warehouse, finding);
        await page.evaluate(() => history.back());
        await link.waitFor();
        await settled(page);
        assert.deepEqual((await place()).map(Math.round), left.map(Math.round));
      }

      await page.locator(".finding").first().click();
      await page.locator(".finding-view").waitFor();
      await page.reload();
      await assertShowsFinding(page, warehouse, findings[0]);

      await page.getByRole("button", { name: "Flame graph" }).click();
      await page.locator(".panel > .viewer").waitFor();
      await settled(page);
      const graph = page.getByRole("application", { name: "Flame graph" });
      await graph.click(await boxAt(graph, 2, "flush (app.py)"));
      await page.locator(".crumbs").getByText("flush (app.py)").waitFor();
      await page.getByRole("button", { name: "Compare" }).click();
      await page
        .locator(".comparison")
        .getByText(/^Base \d+ profiles/)
        .waitFor();
    });

    if (name !== "Chromium") return;

    test("a leak is shown in bytes, in both places", async (t) => {
      const { warehouse, open } = await serve(t, await start(), loadLeak);
      const [leak] = warehouse.json("regress").rows;
      warehouse.run(["report", "-o", "out", "--to", String(Date.parse(leak.to) / 1000 + 600)]);
      const pages = [
        await openPage(t, await start(), warehouse.url("out/index.html")),
        await open(`#tab=regressions&metric=${leak.metric}`),
      ];
      for (const page of pages) {
        await page.locator(".finding", { hasText: "main.remember" }).first().click();
        const { sums, lines } = await assertShowsFinding(page, warehouse, leak);
        assert.match(await page.locator(".headline").innerText(), /^\+[\d.]+ GiB\s+an hour/);
        assert.match(sums[0][3], /^\+[\d.]+ MiB$/);
        assert.ok(lines.some((cells) => /^\+[\d.]+ MiB$/.test(cells[2])));
        assert.match(await page.locator(".evidence .chart").textContent(), /MiB/);
      }
    });

    test("with a repository, a finding has its commits and its lines have their source", async (t) => {
      let repository;
      const { warehouse, open } = await serve(t, await start(), (it) => {
        loadFleet(it);
        return ["--repo", (repository = makeRepository(it))];
      });
      warehouse.run(["report", "-o", "out", "--to", "2026-01-13", "--repo", repository]);
      await assertShowsGit(await openPage(t, await start(), warehouse.url("out/index.html")));
      await assertShowsGit(await open("#service=api&tab=regressions"));
    });
  });
}
