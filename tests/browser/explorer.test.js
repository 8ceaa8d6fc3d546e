// The explorer, driven as a user would, against a real server.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { loadFleet } from "./fleet.js";
import { boxAt, launchChromium, ROOT, scanRow, serve, settled } from "./support.js";

const START = Date.parse("2026-01-01T00:00:00Z") / 1000;
const DAY = 86400;
const DAYS = 10;

let browser;
before(async () => (browser = await launchChromium()));
after(() => browser.close());

/** A profile a day. `parse` triples with version 2, on the sixth. */
async function serveHistory(t) {
  const server = await serve(t, browser);
  for (let day = 0; day < DAYS; day++) {
    const stacks = `main;parse;scan ${day < 5 ? 1000 : 3000}\nmain;draw 2000\nmain;sync.(*Mutex).Lock 1000\n`;
    const when = { from: START + day * DAY, until: START + day * DAY + 100 };
    await server.push(stacks, { name: `api{version=${day < 5 ? 1 : 2}}`, ...when });
  }
  await server.push("serve;render 5\n", { service: "web", time: START });
  return server;
}

const graphOf = (page) => page.locator(".main > .graph");
const button = (page, name) => page.getByRole("button", { name, exact: true });
const addressOf = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1));

/** Waits for the figure above the timeline, and for all that is being fetched. */
async function shows(page, fact) {
  await page.locator(".timeline .facts").getByText(fact, { exact: true }).waitFor();
  await settled(page);
}

async function namesAt(page, depth) {
  return (await scanRow(graphOf(page), depth)).map((box) => box.name);
}

/** Where a day starts, by the chart's own grid. */
async function dayAt(page, day) {
  const [chart, grid] = [await page.locator(".picker svg").boundingBox(), page.locator(".picker .grid").first()];
  const [left, right] = [Number(await grid.getAttribute("x1")), Number(await grid.getAttribute("x2"))];
  return [chart.x + left + ((right - left) * day) / DAYS, chart.y + chart.height / 2];
}

async function dragDays(page, from, to, whileHeld = async () => {}) {
  await page.mouse.move(...(await dayAt(page, from)));
  await page.mouse.down();
  await page.mouse.move(...(await dayAt(page, to)), { steps: 4 });
  await whileHeld();
  await page.mouse.up();
}

test("dragging picks, moves and resizes a window, which the address and Back keep", async (t) => {
  const page = await (await serveHistory(t)).open();
  await shows(page, "10 profiles");
  await dragDays(page, 1, 4, () => shows(page, "3 profiles"));
  const brush = await page.locator(".brush:not(.base)").boundingBox();
  assert.ok(Math.abs(brush.x - (await dayAt(page, 1))[0]) < 2, "the window is drawn over its days");
  await dragDays(page, 2.5, 6.5);
  await shows(page, "2026-01-06 00:00 to 2026-01-08 00:00 UTC");
  await dragDays(page, 8, 9);
  await shows(page, "4.00 min");
  assert.equal(addressOf(page).get("to"), "2026-01-10T00:00:00Z");
  await page.reload();
  await shows(page, "4 profiles");
  await page.goBack();
  await shows(page, "3 profiles");
  await page.locator(".picker").press("ArrowLeft");
  await shows(page, "2026-01-05 00:00 to 2026-01-07 00:00 UTC");
  await button(page, "Clear").click();
  await shows(page, "10 profiles");
});

test("two windows give a diff, in the graph, the hotspots and the categories", async (t) => {
  const page = await (await serveHistory(t)).open();
  await shows(page, "10 profiles");
  await dragDays(page, 6, 9);
  await page.keyboard.down("Shift");
  await dragDays(page, 1, 3);
  await page.keyboard.up("Shift");
  await shows(page, "against 2 profiles");
  const colors = Object.fromEntries((await scanRow(graphOf(page), 2)).map((box) => [box.name, box.color]));
  assert.ok(colors.parse[0] > colors.parse[2] && colors.draw[2] > colors.draw[0], "parse grew and draw shrank");
  await button(page, "Hotspots").click();
  await page.locator(".functions tr", { hasText: "scan" }).locator(".self_change", { hasText: "+25.00 pp" }).waitFor();
  await button(page, "Categories").click();
  await page.locator(".tiles .card", { hasText: "lock" }).getByText("−8.33 pp from 25.0%").waitFor();
  await button(page, "Compare").click();
  await button(page, "Clear").click();
  await shows(page, "10 profiles");
  await button(page, "Compare").click();
  await page.locator(".tiles").getByText("−8.33 pp from 25.0%").waitFor();
});

test("service, metric, labels, height and levels change the view and lose nothing", async (t) => {
  const page = await (await serveHistory(t)).open();
  await shows(page, "8.33 min");
  await page.getByLabel("Metric").selectOption("cpu:samples:count");
  await shows(page, "50000");
  await page.getByLabel("Height").selectOption("cpu:cpu:nanoseconds");
  await page.getByText("Leaves are as tall as their cpu:cpu:nanoseconds").waitFor();
  await page.getByLabel("Height").selectOption("");
  await page.getByLabel("Add a level").selectOption("version");
  await shows(page, "50000");
  assert.deepEqual(await namesAt(page, 1), ["1", "2"]);
  await button(page, "Move stack up").click();
  await shows(page, "50000");
  assert.deepEqual(await namesAt(page, 1), ["main"]);
  await page.getByRole("combobox", { name: "Filter", exact: true }).fill("version=2");
  await page.keyboard.press("Enter");
  await shows(page, "30000");
  await button(page, "Remove version=2").click();
  await page.getByLabel("Service").selectOption("web");
  await shows(page, "5");
  assert.deepEqual(await namesAt(page, 1), ["serve"]);
});

test("a push shows at once and keeps the zoom, and a new start leaves the old out", async (t) => {
  const { push, open, warehouse } = await serve(t, browser);
  const page = await open();
  await page.getByText("No profiles yet").waitFor();
  await push("main;parse;scan 6\nmain;draw 4\n", { service: "api" });
  await shows(page, "10");
  await graphOf(page).click(await boxAt(graphOf(page), 2, "parse"));
  await push("main;parse;fresh 6\n", { service: "api" });
  await page.locator(".hotspots").getByText("fresh").waitFor();
  await shows(page, "16");
  assert.deepEqual([await namesAt(page, 2), await namesAt(page, 3)], [["parse"], ["fresh", "scan"]]);

  await button(page, "Start from now").click();
  await shows(page, "0 profiles");
  await push("main;parse;later 3\n", { service: "api" });
  await shows(page, "3");
  assert.deepEqual(await namesAt(page, 3), ["later"]);

  await button(page, "Live").click();
  await settled(page);
  warehouse.ingest("main;parse;later 4\n", "--service", "api");
  for (const tab of ["Hotspots", "Categories", "Flame graph"]) {
    await button(page, tab).click();
    await settled(page);
    assert.equal(await page.locator(".timeline .facts b").innerText(), "3", tab);
  }
  await button(page, "Live").click();
  await shows(page, "7");
  await page.getByLabel("Time span").selectOption("");
  await shows(page, "23");
});

test("zooming loads what was pruned, and an inverted view has its own address", async (t) => {
  const { push, open } = await serve(t, browser);
  const small = Array.from({ length: 40 }, (_, at) => `main;side;small${at} 5\n`);
  await push(`main;big 10000\n${small.join("")}`, { service: "api" });
  const page = await open();
  await shows(page, "10200");
  await page.getByText("Zoom in to load them").waitFor();
  await graphOf(page).click(await boxAt(graphOf(page), 2, "side"));
  await shows(page, "10200");
  assert.equal((await namesAt(page, 3)).filter((name) => name.startsWith("small")).length, 40);
  await button(page, "Inverted").click();
  await page.reload();
  await shows(page, "10200");
  assert.equal((await namesAt(page, 1))[0], "big");
});

test("a hotspot leads to its callers, and line heat follows it", async (t) => {
  const { open, warehouse } = await serve(t, browser);
  const folder = path.join(ROOT, "fixtures/slowdown");
  warehouse.run(["ingest", "--service", "orders", "--path-labels", "{version}/*.pb.gz", folder]);
  const page = await open("#tab=hotspots");
  const [hottest] = warehouse.json("top").rows;
  const row = page.locator(".functions tbody tr").first();
  assert.ok((await row.innerText()).includes(`${hottest.file}:${hottest.line}`));
  await row.click();
  await page.locator(".relatives h4", { hasText: hottest.name }).waitFor();

  await button(page, "Line heat").click();
  await page.getByRole("heading", { name: "The lines of" }).waitFor();
  const own = warehouse.json("heatmap", "--function", hottest.name).rows.map((it) => String(it.line));
  assert.deepEqual(await page.locator(".lines td.number").allInnerTexts(), own);
  await button(page, "All functions").click();
  await page.getByRole("heading", { name: "The hottest lines" }).waitFor();
  const [line] = warehouse.json("heatmap", "--sort", "self", "--limit", "1").rows;
  await page.locator(".lines .file", { hasText: line.file }).getByText(`${line.line}`, { exact: true }).waitFor();
  await page.getByText("mixes versions").waitFor();

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "pprof" }).click(),
  ]);
  assert.deepEqual([...fs.readFileSync(await download.path()).subarray(0, 2)], [0x1f, 0x8b]);
});

test("names stay text, and a narrow window needs no sideways scrolling", async (t) => {
  const { push, open } = await serve(t, browser);
  const markup = "<img src=x onerror=alert(1)>&#";
  await push(`main;${markup} 1\n`, { service: markup, label: `key=${markup}` });
  const page = await open("#by=key,@stack", { viewport: { width: 360, height: 800 }, colorScheme: "dark" });
  for (const tab of ["Flame graph", "Hotspots", "Categories", "Line heat", "Regressions"]) {
    await button(page, tab).click();
    await shows(page, "1 profile");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, tab);
  }
  assert.ok((await page.getByLabel("Metric").boundingBox()).width > 150, "a long service leaves room for the metric");
  assert.equal(addressOf(page).get("service"), markup);
  assert.equal(await page.locator("img").count(), 1);
});

test("a refused query shows its reason, and the page recovers", async (t) => {
  const { url } = await serveHistory(t);
  const page = await browser.newPage();
  await page.goto(`${url}#focus=(`);
  await page
    .getByRole("alert")
    .getByText(/^\W?focus\W? '\(' is no regular expression/)
    .waitFor();
  await button(page, "Remove (").click();
  await shows(page, "10 profiles");
  assert.equal(await page.locator(".alert").textContent(), "");
  await page.close();
});

test("a window is drawn where the server reads it, in any form and time zone", async (t) => {
  const { open } = await serveHistory(t);
  const page = await open("", { timezoneId: "Asia/Tokyo" });
  const ago = Math.round((Date.now() / 1000 - START - 2 * DAY) / 60) + 10; // the clock runs on, by under a pixel
  for (const from of ["2026-01-03 00:00", "2026-01-03", "2026-01-03T09:00:00+09:00", START + 2 * DAY, `now-${ago}m`]) {
    await page.evaluate((hash) => (location.hash = hash), `${new URLSearchParams({ from, to: START + 5 * DAY })}`);
    await shows(page, "3 profiles");
    const { x, width } = await page.locator(".brush:not(.base)").boundingBox();
    const [[left], [right]] = [await dayAt(page, 2), await dayAt(page, 5)];
    assert.ok(Math.abs(x - left) < 2 && Math.abs(x + width - right) < 2, String(from));
  }
});

test("searching and sorting the hotspots reach every function, and have an address", async (t) => {
  const { push, open } = await serve(t, browser);
  await push(Array.from({ length: 1200 }, (_, at) => `main;leaf${at} 1\n`).join(""), { service: "api" });
  const page = await open("#tab=hotspots");
  await page.getByRole("searchbox").fill("^main$");
  await page.locator(".functions tbody tr:only-child", { hasText: "main" }).waitFor();
  await page.getByRole("searchbox").fill("");
  await page.locator(".functions tbody tr:first-child", { hasText: "leaf" }).waitFor();
  await button(page, "Total").click();
  await page.locator(".functions tbody tr:first-child", { hasText: "main" }).waitFor();
  await page.reload();
  await page.locator(".functions tbody tr:first-child", { hasText: "main" }).waitFor();
});

test("a live update waits for a click to end", async (t) => {
  const { open, push } = await serveHistory(t);
  const page = await open("#where=version=2&base_where=version=1");
  await shows(page, "against 5 profiles");
  await button(page, "Inverted").hover();
  await page.mouse.down();
  const updated = page.waitForResponse((reply) => reply.url().includes("api/flame"));
  await push("main;draw 1\n", { name: "api{version=2}", from: START + 1, until: START + 2 });
  await (await updated).finished();
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  await page.mouse.up();
  await shows(page, "6 profiles");
  assert.equal(addressOf(page).get("invert"), "true");
});

test("an agent's first pushes give a timeline without gaps, and counters say that they include the past", async (t) => {
  const { open, push } = await serve(t, browser);
  const heap = {
    service: "api",
    type: "heap",
    "sample-type": "alloc_space",
    unit: "bytes",
    temporality: "*=cumulative",
  };
  for (let at = 0; at < 6; at++) await push(`main ${100 + at}\n`, { ...heap, time: START + 10 * at });
  const page = await open();
  await shows(page, "105 B");
  await page.getByText("before its first profile").waitFor();
  assert.deepEqual(await page.locator(".timeline .legend li").allInnerTexts(), ["Per instance", "total"]);
  await dragDays(page, 4.3, 5.3);
  await shows(page, "1 B");
  assert.deepEqual(
    [addressOf(page).get("from"), addressOf(page).get("to")],
    ["2026-01-01T00:00:30Z", "2026-01-01T00:00:40Z"],
  );
  assert.equal(await page.getByText("before its first profile").count(), 0);
});

test("a comparison keeps its label when the span changes, and a new service forgets the function", async (t) => {
  const { open } = await serve(t, browser, loadFleet);
  const page = await open("#service=api&since=2026-01-02&where=version=v3&base_where=version=v1&tab=regressions");
  await page.locator(".comparison").getByText("2 regressions").waitFor();
  await page.getByLabel("Time span").selectOption("");
  await shows(page, "against 34 profiles");
  await page.locator(".finding", { hasText: "encode" }).click();
  await page.locator("#lines .number", { hasText: "9" }).waitFor();

  await button(page, "Flame graph").click();
  await page.getByLabel("Measure").selectOption("absolute");
  await page.getByText("which alone makes them differ").waitFor();
  await page.getByRole("cell", { name: "encode" }).click();
  await page.locator(".relatives h4", { hasText: "encode" }).waitFor();
  await page.getByLabel("Service").selectOption("jobs");
  await settled(page);
  assert.ok(!addressOf(page).has("function") && (await page.locator(".relatives").isHidden()));
  await page.goBack();
  await page.locator(".relatives h4", { hasText: "encode" }).waitFor();
});

test("the warnings of a verdict stand on every tab, and keep their letters", async (t) => {
  const { open } = await serveHistory(t);
  const page = await open("#from=2026-01-10&base_from=2026-01-01&base_to=2026-01-02");
  const warning = page.locator(".notes li", { hasText: "with one profile a side" });
  for (const tab of ["Flame graph", "Hotspots", "Categories", "Line heat", "Regressions"]) {
    await button(page, tab).click();
    await shows(page, "against 1 profile");
    assert.equal(await warning.count(), 1, tab);
  }
  assert.match(await warning.innerText(), /^with/);
  await button(page, "Clear").click();
  await warning.waitFor({ state: "detached" });
});

test("a regression's mark among the hotspots leads to its view", async (t) => {
  const { open } = await serve(t, browser, loadFleet);
  const page = await open("#service=api&where=version=v2&base_where=version=v1&tab=hotspots");
  await page.locator(".functions").getByRole("link", { name: "regression" }).click();
  await page.locator(".opened h2", { hasText: "encode" }).waitFor();
});

test("a typo paints nothing as new and gets help, and the timeline marks a rollback", async (t) => {
  const { open, push } = await serveHistory(t);
  await push("main;draw 9\n", { name: "api{version=1}", from: START + DAYS * DAY, until: START + DAYS * DAY + 100 });
  const page = await open("#base_where=version=11");
  await page.locator(".comparison.unknown").getByText("the base has no profiles").waitFor();
  await page
    .locator(".notes")
    .getByText(/in the base, .* version=11.* there are: 1, 2/)
    .waitFor();
  assert.equal(await page.getByLabel("Colour").inputValue(), "package");
  await page.evaluate(() => (location.hash = "where=verison=2"));
  await page
    .locator(".notes")
    .getByText(/'verison'.* there are: service, version/)
    .waitFor();
  await button(page, "Remove verison=2").click();
  await shows(page, "11 profiles");
  assert.deepEqual(await page.locator(".picker text.deploy").allTextContents(), ["2", "↩ 1"]);
});

test("a pruned mark below the zoomed box loads what it stands for", async (t) => {
  const { push, open } = await serve(t, browser);
  await push(`big 1000\n${Array.from({ length: 400 }, (_, at) => `small${at} 1\n`).join("")}`, { service: "api" });
  const page = await open();
  await shows(page, "1400");
  for (const name of [/pruned/, /too narrow/]) {
    const mark = (await scanRow(graphOf(page), 1)).findLast((box) => name.test(box.name));
    await graphOf(page).click({ position: { x: (mark.left + mark.right) / 2, y: 30 } });
    await settled(page);
  }
  const names = await namesAt(page, 1);
  assert.ok(names.length > 10 && names.every((name) => name.startsWith("small")));
});
