// The explorer, driven as a user would, against a real server.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { startServer } from "./serving.js";
import { boxAt, launchChromium, openPage, PROGRAM, ROOT, scanRow, Warehouse } from "./support.js";

const START = Date.parse("2026-01-01T00:00:00Z") / 1000;
const DAY = 86400;
const DAYS = 10;

let browser;
before(async () => (browser = await launchChromium()));
after(() => browser.close());

/** Serves an empty warehouse. The server outlives the test's pages, which would complain of its going. */
async function serve(t) {
  const endings = [];
  const late = { after: (ending) => endings.unshift(ending) };
  t.after(async () => {
    const failures = [];
    for (const ending of endings) await Promise.resolve(ending()).catch((error) => failures.push(error));
    assert.ifError(failures[0]);
  });
  const warehouse = new Warehouse(late);
  const { url, stop } = await startServer(PROGRAM, "--db", warehouse.path, "--accept-pushes");
  late.after(stop);
  const push = async (body, query) => {
    const reply = await fetch(`${url}ingest?${new URLSearchParams(query)}`, { method: "POST", body });
    assert.equal((await reply.json()).outcome, "added");
  };
  const open = async (hash = "", options = {}) => {
    const page = await openPage(late, browser, url + hash, options, (request) => request.url().startsWith(url));
    await page.locator(".panel > *").waitFor();
    return page;
  };
  return { url, warehouse, push, open };
}

/** A profile a day. `parse` triples with version 2, on the sixth. */
async function serveHistory(t) {
  const server = await serve(t);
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
  await page.locator(".facts").getByText(fact, { exact: true }).waitFor();
  await page.waitForFunction(() => !document.querySelector('[aria-busy="true"]'));
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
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

test("a push shows within two seconds and keeps the zoom, and a new start leaves the old out", async (t) => {
  const { push, open, warehouse } = await serve(t);
  const page = await open();
  await page.getByText("No profiles yet").waitFor();
  await push("main;parse;scan 6\nmain;draw 4\n", { service: "api" });
  await shows(page, "10");
  await graphOf(page).click(await boxAt(graphOf(page), 2, "parse"));
  await push("main;parse;fresh 6\n", { service: "api" });
  await page.locator(".hotspots").getByText("fresh").waitFor({ timeout: 2000 });
  await shows(page, "16");
  assert.deepEqual([await namesAt(page, 2), await namesAt(page, 3)], [["parse"], ["fresh", "scan"]]);

  await button(page, "Start from now").click();
  await shows(page, "0 profiles");
  await push("main;parse;later 3\n", { service: "api" });
  await shows(page, "3");
  assert.deepEqual(await namesAt(page, 3), ["later"]);

  await button(page, "Live").click();
  await page.waitForTimeout(600);
  warehouse.ingest("main;parse;later 4\n", "--service", "api");
  await page.waitForTimeout(1200);
  await shows(page, "3");
  await button(page, "Live").click();
  await shows(page, "7");
  await page.getByLabel("Time span").selectOption("");
  await shows(page, "23");
});

test("zooming loads what was pruned, and an inverted view has its own address", async (t) => {
  const { push, open } = await serve(t);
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

test("hotspots, line heat and regressions agree with the command line, and link to the graph", async (t) => {
  const { open, warehouse } = await serve(t);
  const folder = path.join(ROOT, "fixtures/slowdown");
  warehouse.run(["ingest", "--service", "orders", "--path-labels", "{version}/*.pb.gz", folder]);
  const page = await open("#tab=hotspots");
  const [hottest] = warehouse.json("top").rows;
  const row = page.locator(".functions tbody tr").first();
  assert.ok((await row.innerText()).includes(`${hottest.file}:${hottest.line}`));
  await row.click();
  await page.locator(".relatives h4", { hasText: hottest.name }).waitFor();

  await button(page, "Line heat").click();
  const [line] = warehouse.json("heatmap", "--sort", "self", "--limit", "1").rows;
  await page.locator(".lines table", { hasText: line.file }).getByText(`${line.line}`, { exact: true }).waitFor();
  await page.getByText("mixes versions").waitFor();

  await page.evaluate(() => (location.hash = "service=*&tab=regressions"));
  const [finding] = warehouse.json("regress").rows;
  await page.locator(".evidence").first().getByText(finding.command).waitFor();
  await page.locator(".finding a").first().click();
  await shows(page, `against ${finding.profiles_before} profiles`);
  assert.equal(addressOf(page).get("service"), "orders");

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "pprof" }).click(),
  ]);
  assert.deepEqual([...fs.readFileSync(await download.path()).subarray(0, 2)], [0x1f, 0x8b]);
});

test("names stay text, and a narrow window needs no sideways scrolling", async (t) => {
  const { push, open } = await serve(t);
  const markup = "<img src=x onerror=alert(1)>&#";
  await push(`main;${markup} 1\n`, { service: markup, label: `key=${markup}` });
  const page = await open("#by=key,@stack", { viewport: { width: 360, height: 800 }, colorScheme: "dark" });
  for (const tab of ["Flame graph", "Hotspots", "Categories", "Line heat", "Regressions"]) {
    await button(page, tab).click();
    await shows(page, "1 profile");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, tab);
  }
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
  const ago = Math.round((Date.now() / 1000 - START - 2 * DAY) / 60) + 1;
  for (const from of ["2026-01-03 00:00", "2026-01-03", "2026-01-03T09:00:00+09:00", START + 2 * DAY, `now-${ago}m`]) {
    await page.evaluate((hash) => (location.hash = hash), `${new URLSearchParams({ from, to: START + 5 * DAY })}`);
    await shows(page, "3 profiles");
    const { x, width } = await page.locator(".brush:not(.base)").boundingBox();
    const [[left], [right]] = [await dayAt(page, 2), await dayAt(page, 5)];
    assert.ok(Math.abs(x - left) < 2 && Math.abs(x + width - right) < 2, String(from));
  }
});

test("sorting the hotspots reaches every function, and has an address", async (t) => {
  const { push, open } = await serve(t);
  await push(Array.from({ length: 1200 }, (_, at) => `main;leaf${at} 1\n`).join(""), { service: "api" });
  const page = await open("#tab=hotspots");
  await button(page, "Total").click();
  await page.locator(".functions tbody tr:first-child", { hasText: "main" }).waitFor();
  await page.reload();
  await page.locator(".functions tbody tr:first-child", { hasText: "main" }).waitFor();
});

test("a live update waits for a click to end, and a tab says what it leaves out", async (t) => {
  const { open, push } = await serveHistory(t);
  const page = await open("#where=version=2&base_where=version=1");
  await shows(page, "against 5 profiles");
  await button(page, "Inverted").hover();
  await page.mouse.down();
  const updated = page.waitForResponse((reply) => reply.url().includes("api/flame"));
  await push("main;draw 1\n", { name: "api{version=2}", from: START + 1, until: START + 2 });
  await updated;
  await page.waitForTimeout(200);
  await page.mouse.up();
  await shows(page, "6 profiles");
  assert.equal(addressOf(page).get("invert"), "true");
  await button(page, "Line heat").click();
  await page.getByText("leaves the base out").waitFor();
  await button(page, "Categories").click();
  await shows(page, "against 5 profiles");
});

test("an agent's first pushes give a timeline without gaps, and counters say that they include the past", async (t) => {
  const { open, push } = await serve(t);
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
