// A current ClickHouse behind the part of its HTTP interface that profdb uses. chdb is a library, and cannot listen.
// Usage: node chdb_server.js FOLDER PORT

import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import chdb from "chdb";

const [folder, port] = process.argv.slice(2);
const session = new chdb.Session(join(folder, "data"), { connectionArgs: [`--config-file=${join(folder, "config.xml")}`] });
const NOT_SETTINGS = ["query", "default_format", "wait_end_of_query", "buffer_size"];

async function answer(request) {
  const parameters = new URL(request.url, "http://localhost").searchParams;
  const body = await buffer(request);
  const settings = [...parameters].filter(([name]) => !NOT_SETTINGS.includes(name));
  for (const [name, value] of settings) await session.queryAsync(`SET ${name} = '${value}'`);
  let sql = body.toString();
  if (parameters.has("query")) {
    const rows = join(folder, "rows.bin");
    await writeFile(rows, body);
    sql = parameters.get("query").replace(/ FORMAT (\w+)$/, ` FROM INFILE '${rows}' FORMAT $1`);
  }
  return (await session.queryAsync(sql, { format: parameters.get("default_format") ?? "TabSeparated" })).bytes();
}

// The session runs one statement at a time.
let turn = Promise.resolve();
createServer((request, response) => {
  turn = turn
    .then(() => answer(request))
    .then(
      (bytes) => response.end(bytes),
      (error) => response.writeHead(500).end(error.message),
    );
}).listen(Number(port), "127.0.0.1");
