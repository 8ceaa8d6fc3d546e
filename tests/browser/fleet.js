// A small fleet with known regressions, and the command line's figures as the pages should write them.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { PROGRAM, ROOT, seededDraws } from "./support.js";

export const START = Date.parse("2026-01-01T00:00:00Z") / 1000;
export const HOURS = 12 * 24;
export const VERSIONS = ["v1", "v2", "v3"];

// Each stack's cost, and the version from which that is doubled. Frames have their lines, as py-spy writes them.
const STACKS = [
  ["main (app.py:3);route (app.py:11);decode (codec.py:4)", 3000],
  ["main (app.py:3);route (app.py:12);encode (codec.py:8)", 400],
  ["main (app.py:3);route (app.py:12);encode (codec.py:9)", 500, { api: "v2" }],
  ["main (app.py:4);flush (app.py:21);encode (codec.py:9)", 200, { api: "v2" }],
  ["main (app.py:4);flush (app.py:22);store (disk.py:5)", 900, { api: "v3", jobs: "v2" }],
  ["main (app.py:4);flush (app.py:22);store (disk.py:6);sync (disk.py:15)", 300, { api: "v3", jobs: "v2" }],
  ["main (app.py:5);plan (app.py:31)", 2500],
  ["main (app.py:5);plan (app.py:32);check (app.py:41)", 1500],
  ["main (app.py:6);pthread_mutex_lock", 700],
];

/**
 * Twelve days of `api` and `jobs`. Each version takes four days, and reaches instance `b` twelve hours after `a`.
 * @param {import("./support.js").Warehouse} warehouse
 */
export function loadFleet(warehouse) {
  const draw = seededDraws(11);
  for (const service of ["api", "jobs"]) {
    for (let hour = 0; hour < HOURS; hour += 3) {
      const [instance, delay] = hour % 6 ? ["b", 12] : ["a", 0];
      const version = VERSIONS[Math.max(0, Math.floor((hour - delay) / 96))];
      const lines = STACKS.map(([stack, cost, slower]) => {
        const factor = version >= slower?.[service] ? 2 : 1;
        return `${stack} ${Math.round((factor * cost * (980 + draw(40))) / 1000)}\n`;
      });
      const folder = path.join(warehouse.folder, "in", service, version, instance);
      fs.mkdirSync(folder, { recursive: true });
      fs.writeFileSync(path.join(folder, `${START + hour * 3600}.folded`), lines.join(""));
    }
  }
  warehouse.run(["ingest", "--duration", "5m", "--path-labels", "{service}/{version}/{instance}/*", "in"]);
}

/**
 * Real heap profiles of a Go service, in which `main.remember` leaks.
 * @param {import("./support.js").Warehouse} warehouse
 */
export function loadLeak(warehouse) {
  const folder = path.join(ROOT, "fixtures/leak");
  warehouse.run(["ingest", "--service", "sessions", "--path-labels", "{version}/{instance}/*.pb.gz", folder]);
}

/**
 * A repository whose tags are the fleet's versions. Two commits lead to v2, and one of them changes `encode`.
 * @param {import("./support.js").Warehouse} warehouse
 */
export function makeRepository(warehouse) {
  const folder = path.join(warehouse.folder, "repo");
  fs.mkdirSync(folder);
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
  const git = (...words) =>
    execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...words], {
      cwd: folder,
      env,
      stdio: "pipe",
    });
  const commit = (file, text, subject) => {
    fs.writeFileSync(path.join(folder, file), text);
    git("add", file);
    git("commit", "-m", subject);
  };
  const codec = (last) =>
    `import json\n\ndef decode(text):\n    return json.loads(text)\n\n\ndef encode(value):\n    value = dict(value)\n    ${last}\n`;
  git("init");
  commit("codec.py", codec("return json.dumps(value)"), "Start");
  git("tag", "v1");
  commit("codec.py", codec("return json.dumps(value, sort_keys=True) # <b>"), "Sort the <keys>");
  commit("README", "Hello\n", "Say hello");
  git("tag", "v2");
  commit("README", "Goodbye\n", "Say goodbye");
  git("tag", "v3");
  return folder;
}

/**
 * Runs a finding's command as a user would, through a shell.
 * @param {import("./support.js").Warehouse} warehouse
 * @param {string} command
 */
export function runCommand(warehouse, command) {
  const env = { PATH: `${path.dirname(PROGRAM)}${path.delimiter}${process.env.PATH}`, PROFDB: warehouse.path };
  return JSON.parse(execFileSync("sh", ["-c", `${command} --format json`], { env, encoding: "utf8", stdio: "pipe" }));
}

const SCALES = { "%": 0.01, pp: 0.01, k: 1e3, M: 1e6, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

/**
 * Checks that a figure such as `+1.25 pp` or `3.40 MiB` is the number, rounded. An empty one is zero.
 * @param {string} text
 * @param {number | null} number
 */
export function assertFigure(text, number, message = "") {
  const [, digits, decimals = "", unit] = /^([-+]?\d+(?:\.(\d+))?) ?([%\w]*)/.exec(text.replace("−", "-") || "0") ?? [];
  const scale = SCALES[unit] ?? 1;
  const margin = digits === "0" ? 0.00005 : 0.5001 * scale * 10 ** -decimals.length;
  assert.ok(Math.abs(Number(digits) * scale - number) <= margin, `${message}: ${text} should be ${number}`);
}
