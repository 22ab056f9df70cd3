import { connect } from "node:http2";
import { buffer } from "node:stream/consumers";

// A gRPC client on bare HTTP/2. It shares no library and no definitions with the server, so that a
// wrong field number there cannot be matched by the same mistake here.

export interface Descriptor {
  entries: Record<string, string>;
  hits?: number | bigint;
  /** Further fields, encoded. */
  extra?: Buffer;
}

function varint(value: number | bigint): Buffer {
  const bytes: number[] = [];
  let rest = BigInt(value);
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.from([...bytes, Number(rest)]);
}

export function numberField(id: number, value: number | bigint): Buffer {
  return value ? Buffer.concat([varint(id * 8), varint(value)]) : Buffer.alloc(0);
}

export function bytesField(id: number, ...parts: (Buffer | string)[]): Buffer {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([varint(id * 8 + 2), varint(body.length), body]);
}

/** Each field's values, by number. */
function decode(bytes: Buffer = Buffer.alloc(0)) {
  const fields = {};
  let at = 0;
  const next = (): number => {
    const byte = bytes[at++];
    return byte < 128 ? byte : byte - 128 + 128 * next();
  };
  while (at < bytes.length) {
    const [tag, value] = [next(), next()];
    const isBytes = tag % 8 === 2;
    fields[tag >> 3] ??= [];
    fields[tag >> 3].push(isBytes ? bytes.subarray(at, at + value) : value);
    if (isBytes) at += value;
  }
  return fields;
}

const CODES = ["UNKNOWN", "OK", "OVER_LIMIT"];
const UNITS = ["UNKNOWN", "SECOND", "MINUTE", "HOUR", "DAY", "MONTH", "YEAR", "WEEK"];

function encodeDescriptor({ entries, hits, extra = Buffer.alloc(0) }: Descriptor): Buffer {
  const pairs = Object.entries(entries).map(([key, value]) =>
    bytesField(1, bytesField(1, key), value && bytesField(2, value)),
  );
  return bytesField(
    2,
    ...pairs,
    hits === undefined ? "" : bytesField(3, numberField(1, hits)),
    extra,
  );
}

function decodeStatus(bytes: Buffer) {
  const status = decode(bytes);
  const [limit, reset] = [decode(status[2]?.[0]), decode(status[4]?.[0])];
  return {
    code: CODES[status[1]?.[0] ?? 0],
    rule: limit[3]?.[0].toString(),
    limit: limit[1]?.[0] ?? 0,
    unit: UNITS[limit[2]?.[0] ?? 0],
    remaining: status[3]?.[0] ?? 0,
    resetMs: (reset[1]?.[0] ?? 0) * 1000 + (reset[2]?.[0] ?? 0) / 1e6,
  };
}

export function shouldRateLimit(address: string | undefined, descriptors: Descriptor[], hits = 0) {
  const fields = [
    bytesField(1, "edge"),
    ...descriptors.map(encodeDescriptor),
    numberField(3, hits),
  ];
  return call(address, Buffer.concat(fields));
}

export async function call(address: string | undefined, message: Buffer) {
  const session = connect(`http://${address}`);
  // The stream fails with its session.
  session.on("error", () => {});
  const stream = session.request({
    ":method": "POST",
    ":path": "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit",
    "content-type": "application/grpc",
    te: "trailers",
  });
  const metadata: Record<string, string> = {};
  for (const event of ["response", "trailers"]) stream.on(event, (h) => Object.assign(metadata, h));
  const frame = Buffer.alloc(5);
  frame.writeUInt32BE(message.length, 1);
  stream.end(Buffer.concat([frame, message]));
  const response = decode((await buffer(stream)).subarray(5));
  session.destroy();

  const headers = (response[3] ?? []).map(decode).map((pair) => [`${pair[1][0]}`, `${pair[2][0]}`]);
  return {
    status: Number(metadata["grpc-status"]),
    message: decodeURIComponent(metadata["grpc-message"] ?? ""),
    code: CODES[response[1]?.[0] ?? 0],
    statuses: (response[2] ?? []).map(decodeStatus),
    headers: Object.fromEntries(headers),
    body: response[5]?.[0].toString(),
  };
}
