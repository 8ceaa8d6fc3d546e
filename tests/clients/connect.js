// Pushes a file with Connect's own client, in each encoding, and prints each call's outcome.
// Usage: node connect.js ADDRESS TOKEN FILE
import { readFileSync } from "node:fs";
import { create, createFileRegistry } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { compressionGzip, createConnectTransport } from "@connectrpc/connect-node";

const [baseUrl, token, file] = process.argv.slice(2);
const [STRING, MESSAGE, BYTES, SINGLE, REPEATED] = [9, 11, 12, 1, 3];
const single = (name, number, type, jsonName = name) => ({ name, number, type, jsonName, label: SINGLE });
const list = (name, number, type) => ({
  ...single(name, number, MESSAGE),
  typeName: `.push.v1.${type}`,
  label: REPEATED,
});
const schema = create(FileDescriptorProtoSchema, {
  name: "push.proto",
  package: "push.v1",
  syntax: "proto3",
  messageType: [
    { name: "Request", field: [list("series", 1, "Series")] },
    { name: "Series", field: [list("labels", 1, "Label"), list("samples", 2, "Sample")] },
    { name: "Label", field: [single("name", 1, STRING), single("value", 2, STRING)] },
    { name: "Sample", field: [single("raw_profile", 1, BYTES, "rawProfile"), single("ID", 2, STRING)] },
    { name: "Response" },
  ],
  service: [
    {
      name: "PusherService",
      method: [{ name: "Push", inputType: ".push.v1.Request", outputType: ".push.v1.Response" }],
    },
  ],
});
const service = createFileRegistry(schema, () => undefined).getService("push.v1.PusherService");

async function push(name, options, rawProfile = readFileSync(file), bearer = token) {
  const client = createClient(service, createConnectTransport({ baseUrl, httpVersion: "1.1", ...options }));
  const series = { labels: [{ name: "service_name", value: name }], samples: [{ rawProfile, ID: name }] };
  try {
    await client.push({ series: [series] }, { headers: { Authorization: `Bearer ${bearer}` }, timeoutMs: 60000 });
    console.log(name, "ok");
  } catch (error) {
    console.log(name, Code[ConnectError.from(error).code]);
  }
}

const gzip = { sendCompression: compressionGzip, compressMinBytes: 0 };
await push("proto", { useBinaryFormat: true });
await push("proto-gzip", { useBinaryFormat: true, ...gzip });
await push("json", { useBinaryFormat: false });
await push("json-gzip", { useBinaryFormat: false, ...gzip });
await push("damaged", {}, new Uint8Array([10, 127]));
await push("stranger", {}, undefined, "wrong");
