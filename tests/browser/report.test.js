// The pages that `report` writes.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { launchChromium, openPage, scanRow, Warehouse } from "./support.js";

const SERVICE = "../<img src=x onerror=alert(1)>";
const SLOW = "</script>encode";
const VERSION = "<b>2";
const browser = await launchChromium();
after(() => browser.close());

/** Twelve days of two services: one gets slower on the 11th, and the other stops on the 8th. */
function loadHistory(t) {
  const warehouse = new Warehouse(t);
  for (const [service, version, first, last, cost] of [
    [SERVICE, "1", 1, 10, 2000],
    [SERVICE, VERSION, 11, 12, 4000],
    ["quiet", "1", 1, 8, 2000],
  ]) {
    const folder = fs.mkdtempSync(path.join(warehouse.folder, "in"));
    for (let hour = (first - 1) * 24; hour < last * 24; hour += 6) {
      const stacks = `main;decode ${5000 + (hour % 7)}\nmain;store ${3000 + (hour % 11)}\nmain;${SLOW} ${cost + (hour % 5)}\n`;
      fs.writeFileSync(path.join(folder, `${1767225600 + hour * 3600}.folded`), stacks);
    }
    warehouse.run(["ingest", "--service", service, "--label", `version=${version}`, folder]);
  }
  return warehouse;
}

const headings = (page) => page.locator("h2:not(.comparison *)").allInnerTexts();
const overflows = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

test("the index leads from the verdict to a service's page, whose parts are linked", async (t) => {
  const warehouse = loadHistory(t);
  warehouse.run(["report", "-o", "out", "--to", "2026-01-13"]);
  const page = await openPage(t, browser, warehouse.url("out/index.html"));
  assert.deepEqual(await headings(page), ["1 new regression", "Services", "New regressions", "Each service"]);
  assert.equal(await page.locator(".finding h3").innerText(), SLOW);
  assert.equal(await page.locator(".verdict .silent").innerText(), "Gone silent: quiet");
  assert.match(
    await page.locator(".services tbody tr").last().innerText(),
    /^quiet\s+silent\s+last profile 2026-01-08 18:00/,
  );

  await page.locator(".finding").click();
  const chart = page.locator(".evidence .chart");
  const [line, mark] = [await chart.locator(".line").boundingBox(), await chart.locator("line.change").boundingBox()];
  assert.ok(Math.abs((mark.x - line.x) / line.width - 10 / 12) < 0.01, "the change point is ten days into twelve");
  await chart.hover({ position: { x: 200, y: 100 } });
  assert.match(await page.getByRole("tooltip").innerText(), /encode\s+20.0%/);

  await page.locator("h1").getByRole("link", { name: SERVICE }).click();
  await page.getByRole("heading", { name: "Line heat" }).waitFor();
  assert.deepEqual(await headings(page), [
    "Regressions",
    "Trend",
    "Categories",
    "Hotspots",
    "Functions over time",
    "Flame graph",
    "Differential flame graph",
    "Line heat",
  ]);
  assert.ok((await page.locator("h1").innerText()).includes(SERVICE));
  assert.equal(await page.locator("#trend text.deploy").textContent(), VERSION);
  assert.equal(await page.locator("#functions-over-time rect").count(), 4 * 8 * 4);
  await page.getByRole("button", { name: "Change" }).click();
  assert.match(await page.locator("#hotspots tbody tr").first().innerText(), /encode\s+cpu\s+33.3%\s+\+11.\d\d pp/);

  await page.locator("#hotspots").getByRole("cell", { name: SLOW }).first().click();
  const [caller] = await scanRow(page.locator("#flame-graph").getByRole("application", { name: "Callers" }), 1);
  assert.equal(caller.name, "main");
  const sides = ["--from", "2026-01-12", "--to", "2026-01-13", "--base-from", "2026-01-05"];
  const { reason } = warehouse.json("diff", "--service", SERVICE, ...sides);
  assert.ok((await page.locator("#differential-flame-graph .comparison").textContent()).includes(reason));
  const [grown] = await scanRow(page.locator("#differential-flame-graph .graph").first(), 2);
  assert.ok(grown.name === SLOW && grown.color[0] > grown.color[2] + 60);
});

test("forty services have a line and a card each, which sort, and a phone cuts no version", async (t) => {
  const warehouse = new Warehouse(t);
  const version = "2026.01.12-rc1+0123456789abcdef0123456789abcdef";
  const write = (service, type, day, cost) => {
    const folder = path.join(warehouse.folder, type, service);
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, `2026-01-${day}T12:00:00Z.folded`), `main;work ${cost}\n`);
  };
  for (let at = 10; at < 50; at++) {
    for (const type of ["cpu", "wall"]) write(`service-${at}`, type, at % 20 ? 12 : 10, at);
  }
  for (const type of ["cpu", "wall"]) {
    warehouse.run(["ingest", "--type", type, "--label", `version=${version}`, "--path-labels", "{service}/*", type]);
  }
  warehouse.run(["report", "-o", "out", "--to", "2026-01-13"]);
  const page = await openPage(t, browser, warehouse.url("out/index.html"));
  assert.deepEqual(
    [await page.locator(".services tbody tr").count(), await page.locator(".service-card").count()],
    [40, 38],
  );
  assert.equal(await page.locator(".service-card").first().getByRole("link").count(), 2);
  await page.getByRole("button", { name: "Cost" }).click();
  assert.deepEqual((await page.locator("td.service").allInnerTexts()).slice(0, 2), ["service-49", "service-48"]);

  await page.setViewportSize({ width: 360, height: 740 });
  const silent = page.locator(".verdict .silent");
  assert.equal(await silent.innerText(), "Gone silent: service-20, service-40");
  assert.ok((await silent.boundingBox()).y < 400);
  const isWhole = (element) =>
    element.scrollWidth <= element.clientWidth && element.getBoundingClientRect().right <= innerWidth;
  assert.ok(await page.locator("td.version").first().evaluate(isWhole));
  await page.locator("td.change").first().click();
  assert.ok(await page.locator(".tiles b", { hasText: version }).evaluate(isWhole));
});

test("a service that was not searched is never shown as having no regressions", async (t) => {
  const warehouse = loadHistory(t);
  const [young, version] = [
    "young-service-with-a-long-name-eu-west-1-canary",
    "2026.01.12-rc1+0123456789abcdef0123456",
  ];
  warehouse.ingest("main;work 9\n", "--service", young, "--label", `version=${version}`, "--time", "2026-01-12 12:00");
  warehouse.run(["report", "-o", "out", "--to", "2026-01-13"]);
  const page = await openPage(t, browser, warehouse.url("out/index.html"));
  const line = page.locator(".services tr", { hasText: young });
  assert.equal(await line.locator(".status").innerText(), "too little data");
  assert.ok((await line.locator(".name").boundingBox()).width > 100, "long names leave room for the last column");
  await line.getByRole("link").click();
  assert.match(await page.locator(".tiles").innerText(), /New regressions\s+Cannot tell\s+too little data/);
});

test("a service's page has its suspects, a heat map without stripes, and its hotspots' names on a phone", async (t) => {
  const warehouse = new Warehouse(t);
  for (let hour = 0; hour < 8 * 24; hour += 3) {
    const folder = path.join(warehouse.folder, "in");
    fs.mkdirSync(folder, { recursive: true });
    for (const second of [0, 9]) {
      const stacks = `main;decode 9000\nmain;encode ${hour < 96 ? 2000 : 4000}\nmain;store ${hour < 189 ? 3000 : 9000}\n`;
      fs.writeFileSync(
        path.join(folder, `${1767225600 + hour * 3600 + second}.folded`),
        `${stacks}main ${1 + hour + second}\n`,
      );
    }
  }
  warehouse.run(["ingest", "--service", "api", "in"]);
  warehouse.run(["report", "-o", "out", "--to", "2026-01-09"]);
  const { services, suspects } = JSON.parse(fs.readFileSync(path.join(warehouse.folder, "out/summary.json"), "utf8"));
  const page = await openPage(t, browser, warehouse.url(`out/${services[0].page}`), {
    viewport: { width: 360, height: 740 },
  });
  assert.deepEqual(
    [suspects.map((it) => it.function), await page.locator("#suspects b").allInnerTexts()],
    [["store"], ["store"]],
  );
  const cells = page.locator("#functions-over-time rect[y='20']");
  await cells.first().waitFor();
  const edges = await cells.evaluateAll((all) =>
    all.map((it) => [it.x.baseVal.value, it.x.baseVal.value + it.width.baseVal.value]),
  );
  assert.ok(edges.slice(1).every(([left], at) => left - edges[at][1] < 1.1));
  assert.ok(await page.locator("#hotspots td.name:has(a)").evaluate((it) => it.scrollWidth <= it.clientWidth));
});

test("no page is wider than a phone", async (t) => {
  const warehouse = loadHistory(t);
  warehouse.run(["report", "-o", "out", "--to", "2026-01-13"]);
  warehouse.run(["flame", "-o", "out/flame.html", "--from", "2026-01-11", "--base-from", "2026-01-01"]);
  const files = fs.readdirSync(path.join(warehouse.folder, "out")).filter((name) => name.endsWith(".html"));
  assert.equal(files.length, 4);
  for (const file of files) {
    const options = { viewport: { width: 360, height: 740 }, colorScheme: "dark" };
    assert.equal(await overflows(await openPage(t, browser, warehouse.url(`out/${file}`), options)), false, file);
  }
});

test("the index says when the data ends early, and when all is well", async (t) => {
  const warehouse = loadHistory(t);
  for (const [to, text] of [
    ["2027-01-01", /^\?\s+No profiles in this window\s+the data ends .* give --to 2026-01-12T19:00:00Z/],
    ["2026-01-09", /Nothing to act on/],
  ]) {
    warehouse.run(["report", "-o", "out", "--to", to]);
    const page = await openPage(t, browser, warehouse.url("out/index.html"));
    assert.match(await page.locator(".verdict").innerText(), text);
  }
});
