// The page that `flame` writes, used through the pointer and the keyboard, and checked against the other commands.

import assert from "node:assert/strict";
import path from "node:path";
import { after, test } from "node:test";
import { boxAt, launchChromium, openPage, ROOT, ROW_HEIGHT, scanLine, scanRow, Warehouse } from "./support.js";

const SMALL = "main;parse;lex 30\nmain;parse 10\nmain;eval;eval;lex 40\nmain;eval 15\nidle 5\n";
const browser = await launchChromium();
after(() => browser.close());

/** Stacks in which every function calls many small ones. */
function bushyStacks() {
  let seed = 7;
  const draw = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const stack = () => Array.from({ length: 1 + draw(6) }, () => (draw(4) ? "abc"[draw(3)] : `small${draw(40)}`));
  return Array.from({ length: 3000 }, () => `${stack().join(";")} ${1 + draw(20)}\n`).join("");
}

async function openFlame(t, load, flags = [], options = {}) {
  const warehouse = new Warehouse(t);
  if (typeof load === "function") load(warehouse);
  else warehouse.ingest(load);
  warehouse.run(["flame", "-o", "flame.html", ...flags]);
  const page = await openPage(t, browser, warehouse.url("flame.html"), options);
  return { warehouse, page, graph: page.getByRole("application", { name: "Flame graph" }) };
}

/** Checks that the rows below `depth` show the children of `tree`, a node of `profdb tree`, across the whole width. */
async function assertShows(graph, tree, depth = 0, order = (nodes) => nodes) {
  const width = await graph.locator("canvas").evaluate((canvas) => canvas.clientWidth);
  let row = [{ node: tree, left: 0 }];
  for (let level = depth + 1; row.length && level < depth + 4; level++) {
    row = row.flatMap(({ node, left }) =>
      order(node.c ?? []).map((child) => ({
        node: child,
        left: (left += (width * child.t) / tree.t) - (width * child.t) / tree.t,
      })),
    );
    const seen = await scanRow(graph, level);
    for (const { node, left } of row.filter((it) => (width * it.node.t) / tree.t > 10)) {
      const right = left + (width * node.t) / tree.t;
      const box = seen.find((it) => it.left <= (left + right) / 2 && (left + right) / 2 < it.right);
      assert.equal(box?.name, node.n);
      assert.ok(box.left <= left + 1.5 && box.right >= right - 1.5, `${node.n} should cover ${left} to ${right}`);
      assert.equal(box.color[3], 255, `${node.n} should be painted`);
    }
    for (const box of seen.filter(({ name }) => !/too narrow|pruned/.test(name))) {
      for (const x of [box.left + 1, box.right - 1]) {
        const covers = ({ node, left }) =>
          node.n === box.name && x > left - 1.5 && x < left + (width * node.t) / tree.t + 1.5;
        assert.ok(row.some(covers), `${box.name} should not be at ${x} in row ${level}`);
      }
    }
  }
}

const heaviestFirst = (nodes) => nodes.toSorted((a, b) => b.t - a.t);
const child = (node, name) => node.c.find((it) => it.n === name);
const tooltipOf = (page) => page.getByRole("tooltip").innerText();
const tableNames = (page) => page.locator("tbody .name").allInnerTexts();

test("boxes lie where tree's numbers put them, also zoomed and inverted", async (t) => {
  const { warehouse, page, graph } = await openFlame(t, bushyStacks());
  const { root } = warehouse.json("tree");
  await assertShows(graph, root);
  await graph.click(await boxAt(graph, 1, "b"));
  await assertShows(graph, child(root, "b"), 1);
  assert.deepEqual(await page.locator(".crumbs li").allInnerTexts(), ["all", "b"]);
  await page.getByRole("button", { name: "Heaviest" }).click();
  await assertShows(graph, child(root, "b"), 1, heaviestFirst);
  await page.getByRole("button", { name: "A–Z" }).click();
  await page.getByRole("button", { name: "Inverted" }).click();
  await assertShows(graph, warehouse.json("tree", "--invert").root, 0, heaviestFirst);
});

test("boxes too narrow to draw and pruned ones keep their room", async (t) => {
  const crowd = (parent) => Array.from({ length: 2500 }, (_, n) => `${parent};tiny${n} 1\n`).join("");
  const stacks = `${crowd("a")}a;wide 2500\nb 5000\n`;
  for (const [flags, names] of [
    [[], [/too narrow/, /^wide$/]],
    [
      ["--min-fraction", "0.01"],
      [/^wide$/, /^2500 \(25.0%\) in pruned/],
    ],
  ]) {
    const { page, graph } = await openFlame(t, stacks, flags);
    const [a] = await scanRow(graph, 1);
    const below = await scanRow(graph, 2);
    assert.equal(below.length, 2);
    below.forEach((box, at) => assert.match(box.name, names[at]));
    assert.ok(Math.abs(below[0].right - a.right / 2) <= 1 && below[1].right === a.right);
    assert.equal(/pruned \(2,500/.test(await page.locator(".note").innerText()), flags.length > 0);
  }
});

test("a search counts each sample once, and exactly even in a pruned page", async (t) => {
  const { warehouse, page } = await openFlame(t, bushyStacks(), ["--min-fraction", "0.05"]);
  for (const pattern of ["small1", "^[ab]$"]) {
    await page.getByRole("searchbox").fill(pattern);
    const { total, unfiltered_total } = warehouse.json("top", "--focus", pattern);
    assert.equal(
      await page.locator(".matched").innerText(),
      `${((100 * total) / unfiltered_total).toFixed(1)}% matched`,
    );
  }
  assert.deepEqual((await tableNames(page)).sort(), ["a", "b"]);
  await page.getByRole("searchbox").fill("(*");
  assert.equal(await page.locator(".matched").innerText(), "No match");
});

test("a search fades all but its matches and their callers, whichever way the graph runs", async (t) => {
  const { page, graph } = await openFlame(t, SMALL);
  const lit = async (within, depth) =>
    (await scanRow(within, depth)).filter((box) => box.color[3] === 255).map((box) => box.name);
  await page.getByRole("searchbox").fill("parse");
  assert.deepEqual([await lit(graph, 1), await lit(graph, 2), await lit(graph, 3)], [["main"], ["parse"], []]);
  await page.getByRole("cell", { name: "parse" }).click();
  assert.deepEqual(await lit(page.getByRole("application", { name: "Callers" }), 1), ["main"]);
  await page.getByRole("button", { name: "Inverted" }).click();
  assert.deepEqual([await lit(graph, 1), await lit(graph, 3)], [["parse"], ["main"]]);
});

test("an inverted graph of many small leaves opens at the heaviest, which can be read", async (t) => {
  const { page, graph } = await openFlame(
    t,
    Array.from({ length: 100 }, (_, n) => `main;leaf${n} ${100 + n}\n`).join(""),
    ["--invert"],
  );
  const boxes = await scanRow(graph, 1);
  assert.ok(boxes.every((box, at) => box.name === `leaf${99 - at}` && box.right - box.left > 90));
  assert.match(await page.locator(".crumbs").innerText(), new RegExp(`the ${boxes.length} heaviest`));
  await page.getByRole("button", { name: "all", exact: true }).click();
  assert.match((await scanRow(graph, 1)).at(-1).name, /^leaf\d$/);
});

test("a mark of narrow boxes zooms until they can be read, and Back undoes that", async (t) => {
  const { page, graph } = await openFlame(t, Array.from({ length: 2000 }, (_, n) => `tiny${n} 1\n`).join(""));
  await graph.hover({ position: { x: 300, y: 30 } });
  assert.match(await tooltipOf(page), /too narrow[^]*Click to zoom/);
  await graph.click({ position: { x: 300, y: 30 } });
  await page.reload();
  await graph.hover({ position: { x: 200, y: 30 } });
  assert.match(await tooltipOf(page), /^tiny\d+\s+Total\s+0.05%/);
  await page.goBack();
  assert.deepEqual(await page.locator(".crumbs li").allInnerTexts(), ["all"]);
});

test("a tap gives a box's figures and a second zooms, and boxes by line show the line", async (t) => {
  const options = { hasTouch: true, viewport: { width: 400, height: 800 } };
  const { page, graph } = await openFlame(t, "run (a.py:3) 30\nrun (a.py:4) 10\n", ["--granularity", "line"], options);
  await page.evaluate(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.captions = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
      window.captions.add(text);
      fillText.call(this, text, ...place);
    };
  });
  await page.getByRole("button", { name: "Heaviest" }).tap();
  assert.match(await page.evaluate(() => [...window.captions].join("|")), /^all\|run \(a.py\):3\|run.*:4$/);
  await graph.tap({ position: { x: 50, y: 30 } });
  assert.match(await tooltipOf(page), /a.py:3\s+Total\s+75.0%[^]*Tap again to zoom in/);
  assert.deepEqual(await page.locator(".crumbs li").allInnerTexts(), ["all"]);
  await graph.tap({ position: { x: 50, y: 30 } });
  assert.deepEqual(await page.locator(".crumbs li").allInnerTexts(), ["all", "run (a.py):3"]);
});

test("the table sorts, and a row shows its function's callers and callees", async (t) => {
  const { warehouse, page, graph } = await openFlame(t, SMALL);
  assert.deepEqual(await tableNames(page), ["lex", "eval", "parse", "idle", "main"]);
  await page.getByRole("button", { name: "Total" }).click();
  assert.deepEqual(await tableNames(page), ["main", "lex", "eval", "parse", "idle"]);
  await page.getByRole("button", { name: "Total" }).click();
  assert.deepEqual(await tableNames(page), ["idle", "parse", "eval", "lex", "main"]);
  await graph.hover(await boxAt(graph, 2, "parse"));
  assert.equal(await page.locator(".marked .name").innerText(), "parse");
  for (const [name, side, flags] of [
    ["lex", "Callers", ["--invert"]],
    ["eval", "Callees", []],
  ]) {
    await page.getByRole("cell", { name }).click();
    await assertShows(
      page.getByRole("application", { name: side }),
      warehouse.json("tree", "--function", name, ...flags).root,
      0,
      flags.length ? heaviestFirst : undefined,
    );
  }
});

test("the keyboard does it all, and the address holds the view", async (t) => {
  const { warehouse, page, graph } = await openFlame(t, SMALL);
  const crumbs = () => page.locator(".crumbs li").allInnerTexts();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
  assert.match(await tooltipOf(page), /^parse\s+Total\s+40.0%\s+40\s+Self\s+10.0%\s+10/);
  for (const key of ["Enter", "c", "f", "/", "l"]) await page.keyboard.press(key);
  await page.reload();
  assert.deepEqual(await crumbs(), ["all", "main", "parse"]);
  assert.equal(await page.locator(".relatives h4").innerText(), "parse");
  assert.equal(await page.getByRole("searchbox").inputValue(), "l");
  const { height } = await graph.boundingBox();
  assert.deepEqual(
    (await scanLine(graph, Math.floor(height) - 5)).map((box) => box.name),
    ["all"],
  );
  await page.keyboard.press("Backspace");
  assert.deepEqual(await crumbs(), ["all", "main"]);
  await page.goBack();
  assert.deepEqual(await crumbs(), ["all", "main", "parse"]);
  for (const key of ["Escape", "Escape", "Escape", "f"]) await page.keyboard.press(key);
  assert.equal(page.url(), `${warehouse.url("flame.html")}#`);
});

test("hostile names stay text", async (t) => {
  const names = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", `"a" & 'b' #c`, "__proto__"];
  const stacks = Buffer.concat([Buffer.from(`${names.join(";")};bad`), Buffer.from([0xff]), Buffer.from(" 1\n")]);
  const { page, graph } = await openFlame(t, (warehouse) => warehouse.ingest(stacks, "--service", "</title><i>../x"));
  names.push("bad\\xff"); // a byte that is not UTF-8 is escaped
  for (const [depth, name] of names.entries()) await graph.click(await boxAt(graph, depth + 1, name));
  await page.reload();
  assert.deepEqual(await page.locator(".crumbs li").allInnerTexts(), ["all", ...names]);
  await page.getByRole("cell", { name: "onerror" }).click();
  assert.equal(await page.locator(".relatives h4").innerText(), names[1]);
  assert.match(await page.title(), /^<\/title><i>\.\.\/x/);
});

test("huge, fractional and negative values show rightly", async (t) => {
  for (const [stacks, text] of [
    ["a 9007199254740993\n", /9,007,199,254,740,993/],
    ["a 1234.125\n", /1,234\.125/],
  ]) {
    const { page, graph } = await openFlame(t, (it) => it.ingest(stacks, "--input-format", "collapsed"));
    await graph.hover(await boxAt(graph, 1, "a"));
    assert.match(await tooltipOf(page), text);
  }
  const { graph } = await openFlame(t, "a;down -30\na;up 30\nb 40\n");
  const [[a, b], [down, up]] = [await scanRow(graph, 1), await scanRow(graph, 2)];
  assert.ok(Math.abs(a.right / b.right - 0.6) < 0.01 && Math.abs(down.right / b.right - 0.3) < 0.01);
  assert.equal(up.right, a.right);
});

test("a differential graph is orange where it grew and blue where it shrank, in both themes", async (t) => {
  const load = (warehouse) => {
    warehouse.ingest("grew 100\nshrank 300\nsteady 200\nvanished 200\n", "--label", "v=1");
    warehouse.ingest("grew 250\nshrank 50\nsteady 100\n", "--label", "v=2");
  };
  const { warehouse, page, graph } = await openFlame(t, load, ["--where", "v=2", "--base-where", "v=1"], {
    colorScheme: "dark",
  });
  const warmth = async () =>
    (await scanRow(graph, 1)).map(({ color: [red, , blue] }) => Math.trunc((red - blue) / 60)).map(Math.sign);
  const background = () => page.evaluate(() => parseInt(getComputedStyle(document.body).backgroundColor.slice(4)));
  assert.equal(String(await warmth()), "1,-1,0");
  const banner = await page.locator(".comparison").textContent();
  assert.ok(banner.includes(warehouse.json("diff", "--where", "v=2", "--base-where", "v=1").reason));
  assert.match(banner, /Base v=1 1 profile.*Selection v=2 1 profile/);
  assert.ok((await background()) < 50);
  await page.getByRole("button", { name: "Light or dark" }).click();
  await page.getByRole("button", { name: "Before" }).click();
  assert.equal(String(await warmth()), "1,-1,0,-1");
  assert.ok((await background()) > 200);
  await graph.hover(await boxAt(graph, 1, "grew"));
  assert.match(await tooltipOf(page), /Before\s+12.5%\s+100\s+Change in share\s+\+400%\s+\+50.00 pp/);
});

test("spans are coloured by their own resource, and tell their cost, duration and leases", async (t) => {
  const load = (warehouse) => warehouse.run(["ingest", path.join(ROOT, "fixtures/spans/render.otlp.jsonl")]);
  const { page, graph } = await openFlame(t, load, ["--service", "render", "--metric", "lease_cost_byte_secs"]);
  const [[scene], [rays]] = [await scanRow(graph, 1), await scanRow(graph, 2)];
  assert.ok(scene.color[2] > scene.color[0] + 60, "memory is blue, though the GPU has most of the total");
  assert.ok(rays.color[0] > rays.color[2] + 60, "the GPU is orange");
  await graph.hover(await boxAt(graph, 2, "trace rays"));
  assert.match(
    await tooltipOf(page),
    /Their duration\s+600 ms[^]*gpu\s+75.0%\s+300 byte-seconds[^]*Leases\s+device, scene/,
  );
  assert.match(await page.locator(".legend").innerText(), /^gpu\s+60.0%/);
});

test("leaves are as tall as the second metric, scaled to the largest in view", async (t) => {
  const events = "op,file,bytes\nread,a,10\nread,b,20\nwrite,c,40\n";
  const load = (warehouse) => warehouse.ingest(events, "--frames", "op,file", "--values", "bytes:bytes");
  const { graph } = await openFlame(t, load, ["--metric", "count", "--height", "bytes"]);
  const reaching = async (part) =>
    (await scanLine(graph, (3 + 7 * part) * ROW_HEIGHT - 3)).map((box) => box.name).join("");
  assert.deepEqual([await reaching(0.25), await reaching(0.5), await reaching(1)], ["abc", "bc", "c"]);
  await graph.click(await boxAt(graph, 1, "read"));
  assert.deepEqual([await reaching(0.5), await reaching(1)], ["ab", "b"]);
});

test("an empty selection says so", async (t) => {
  const { page } = await openFlame(t, SMALL, ["--to", "2001-01-01"]);
  await page.keyboard.press("i");
  await page.getByRole("searchbox").fill("x");
  assert.match(await page.locator(".note").innerText(), /no samples/);
});

test("functions have a kind only where the metric measures what threads do", async (t) => {
  for (const [type, count] of Object.entries({ cpu: 1, heap: 0 })) {
    const { page } = await openFlame(t, (warehouse) => warehouse.ingest(SMALL, "--type", type));
    await page.getByRole("columnheader", { name: "Self" }).waitFor();
    assert.equal(await page.getByRole("columnheader", { name: "Kind" }).count(), count);
  }
});
