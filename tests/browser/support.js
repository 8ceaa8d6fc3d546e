// Runs the built program in a scratch folder, and opens its pages in headless Chromium or Firefox.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";
import { startServer } from "./serving.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PROGRAM = path.join(process.env.PROFDB_BUILD ?? path.join(ROOT, "build"), "profdb");
export const ROW_HEIGHT = 20;

/**
 * @param {string} variable which may name the program
 * @param {string[]} names
 */
function findProgram(variable, ...names) {
  const onPath = names.flatMap((name) =>
    process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, name)),
  );
  const program = process.env[variable] || onPath.find((file) => fs.existsSync(file));
  assert.ok(program, `there is no ${names[0]} on PATH; install it, or set ${variable}`);
  return program;
}

export function launchChromium() {
  const executablePath = findProgram("CHROMIUM", "chromium", "chromium-browser", "google-chrome");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** An ordinary Firefox, driven through WebDriver BiDi. Playwright 1.66 sends a command that Firefox 153 lacks. */
export function launchFirefox() {
  // Playwright would wait in vain for a page that Back takes from memory to load.
  const firefoxUserPrefs = { "browser.sessionhistory.max_total_viewers": 0 };
  return firefox.launch({
    channel: "moz-firefox",
    firefoxUserPrefs,
    executablePath: findProgram("FIREFOX", "firefox-esr", "firefox"),
  });
}

export class Warehouse {
  /** @param {import("node:test").TestContext} test at whose end the folder is removed */
  constructor(test) {
    this.folder = fs.mkdtempSync(path.join(os.tmpdir(), "profdb-browser-"));
    this.path = path.join(this.folder, "profiles.db");
    test.after(() => fs.rmSync(this.folder, { recursive: true }));
  }

  /**
   * @param {string[]} words
   * @param {string | Buffer} [input]
   */
  run(words, input) {
    const env = { ...process.env, PROFDB: this.path };
    const done = spawnSync(PROGRAM, words, { cwd: this.folder, env, input, encoding: "utf8", maxBuffer: 1 << 28 });
    assert.equal(done.status, 0, done.stderr);
    return done.stdout;
  }

  /**
   * @param {string | Buffer} content
   * @param {string[]} words
   */
  ingest(content, ...words) {
    this.run(["ingest", ...words, "-"], content);
  }

  /** @param {string[]} words */
  json(...words) {
    return JSON.parse(this.run([...words, "--format", "json"]));
  }

  /** @param {string} name of a file in the folder */
  url(name) {
    return pathToFileURL(path.join(this.folder, name)).href;
  }
}

/**
 * Opens a page. The test then fails on any console error or dialog, and on any request that `allowed` refuses.
 * @param {import("node:test").TestContext} test
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} options
 * @param {(request: import("playwright-core").Request) => boolean} allowed
 */
export async function openPage(test, browser, url, options = {}, allowed = isFileNavigation) {
  const page = await browser.newPage({ viewport: { width: 1100, height: 720 }, ...options });
  /** @type {string[]} */
  const problems = [];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => allowed(request) || problems.push(`request: ${request.url()}`));
  page.setDefaultTimeout(60000);
  test.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return page;
}

/**
 * Serves an empty warehouse. The server outlives the test's pages, which would complain of its going.
 * @param {{after: (ending: () => unknown) => void}} test
 * @param {import("playwright-core").Browser} browser
 * @param {(warehouse: Warehouse) => string[] | void} prepare may return more flags for the server
 */
export async function serve(test, browser, prepare = () => {}) {
  const endings = [];
  const late = { after: (ending) => endings.unshift(ending) };
  test.after(async () => {
    const failures = [];
    for (const ending of endings) await Promise.resolve(ending()).catch((error) => failures.push(error));
    assert.ifError(failures[0]);
  });
  const warehouse = new Warehouse(late);
  const flags = prepare(warehouse) ?? [];
  const { url, stop } = await startServer(
    PROGRAM,
    "--db",
    warehouse.path,
    "--accept-pushes",
    "--query-time",
    "5m",
    ...flags,
  );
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

/**
 * Waits until nothing is being fetched, and what came has been drawn.
 * @param {import("playwright-core").Page} page
 */
export async function settled(page) {
  await page.waitForFunction(() => !document.querySelector('[aria-busy="true"]'));
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

/**
 * The text of each row's cells.
 * @param {import("playwright-core").Locator} rows
 */
export function cellsOf(rows) {
  return rows.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
}

/**
 * The same numbers in every run, unless PROFDB_SEED is set. The function gives a whole number below its argument.
 * @param {number} seed
 */
export function seededDraws(seed) {
  let state = seed + 1000 * Number(process.env.PROFDB_SEED ?? 0);
  return (count) => (state = (state * 48271) % 2147483647) % count;
}

/** @param {import("playwright-core").Request} request */
function isFileNavigation(request) {
  return request.isNavigationRequest() && request.url().startsWith("file:");
}

/**
 * What a user finds by moving the pointer along a row of a graph: each stretch with one tooltip heading, and the
 * canvas's colour there. Positions are in pixels from the graph's left, and `y` from its top.
 * @param {import("playwright-core").Locator} graph
 * @param {number} y
 * @returns {Promise<{name: string, left: number, right: number, color: number[]}[]>}
 */
export function scanLine(graph, y) {
  return graph.locator("canvas").evaluate((canvas, y) => {
    const corner = canvas.getBoundingClientRect();
    const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d", { willReadFrequently: true });
    copy.drawImage(canvas, 0, -y);
    const nameAt = (x) => {
      canvas.dispatchEvent(
        new PointerEvent("pointermove", { clientX: corner.left + x + 0.5, clientY: corner.top + y }),
      );
      return document.querySelector(".tooltip:not([hidden]) h4")?.textContent;
    };
    const stretches = [];
    for (let left = 0, right = 1; left < corner.width; left = right++) {
      const name = nameAt(left);
      while (right + 8 < corner.width && nameAt(right + 8) === name) right += 8;
      while (right < corner.width && nameAt(right) === name) right++;
      const color = [...copy.getImageData((left + right) / 2, 0, 1, 1).data];
      if (name !== undefined) stretches.push({ name, left, right, color });
    }
    canvas.dispatchEvent(new PointerEvent("pointerleave"));
    return stretches;
  }, y);
}

/**
 * @param {import("playwright-core").Locator} graph an icicle
 * @param {number} depth
 */
export function scanRow(graph, depth) {
  return scanLine(graph, depth * ROW_HEIGHT + 1);
}

/**
 * The place of the box with this name, for a locator's click or hover.
 * @param {import("playwright-core").Locator} graph an icicle
 * @param {number} depth
 * @param {string} name
 */
export async function boxAt(graph, depth, name) {
  const box = (await scanRow(graph, depth)).find((it) => it.name === name);
  assert.ok(box, `no box named ${name} at depth ${depth}`);
  return { position: { x: (box.left + box.right) / 2, y: (depth + 0.5) * ROW_HEIGHT } };
}
