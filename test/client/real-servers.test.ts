import { once } from "node:events";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { createFetch } from "headgate/client";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { burstAgainst, LIMITED_SERVERS, listen } from "./servers.js";

it("gets 200 parallel calls through each limiter with at most 2% refused", async () => {
  const check = async (name) => {
    const { succeeded, refused } = await burstAgainst(name);
    expect.soft(succeeded, name).toBe(200);
    expect.soft(refused, name).toBeLessThanOrEqual(4);
  };
  await Promise.all(Object.keys(LIMITED_SERVERS).map(check));
});

async function serve(handler) {
  const { url, close } = await listen(handler);
  onTestFinished(close);
  return url;
}

describe("a body", () => {
  async function refusingOnce() {
    const received = [];
    const url = await serve(async (request, response) => {
      const body = await text(request);
      const count = received.push([request.method, request.headers["content-type"], body]);
      response.writeHead(count === 1 ? 429 : 200, { "Retry-After": "0" }).end();
    });
    return { url, received };
  }
  const post = (body) => ({ method: "POST", body, duplex: "half" });
  const form = new FormData();
  form.set("file", new Blob(["hello"]));

  it.each([
    ["text", (url) => [url, post("hello")]],
    ["a blob", (url) => [new URL(url), post(new Blob(["hello".repeat(500_000)]))]],
    ["a form", (url) => [url, post(form)]],
    ["search parameters", (url) => [url, post(new URLSearchParams({ hello: "1" }))]],
    ["a Request", (url) => [new Request(url, post("hello"))]],
  ])("is resent intact: %s", async (_name, args) => {
    const { url, received } = await refusingOnce();
    expect((await createFetch()(...args(url))).status).toBe(200);
    expect(received[0][2]).toContain("hello");
    expect(received).toEqual([received[0], received[0]]);
  });

  it("is sent as it was at the time of the call", async () => {
    const { url, received } = await refusingOnce();
    const bytes = Buffer.from("hello");
    const call = createFetch()(url, post(bytes));
    bytes.fill(0);
    await call;
    expect(received.map(([, , body]) => body)).toEqual(["hello", "hello"]);
  });

  const stream = () => new Blob(["hello"]).stream();
  it.each([
    ["a web stream", (url) => [url, post(stream())]],
    ["a Node stream", (url) => [url, post(Readable.from([Buffer.from("hello")]))]],
    ["a Request with a stream", (url) => [new Request(url, post(stream()))]],
    ["a Request as the options", (url) => [url, new Request(url, post(stream()))]],
  ])("is sent once: %s", async (_name, args) => {
    const { url, received } = await refusingOnce();
    expect((await createFetch()(...args(url))).status).toBe(429);
    expect(received).toEqual([["POST", undefined, "hello"]]);
  });
});

it("frees the connection of each response that it discards", async () => {
  let closed = 0;
  const url = await serve((_request, response) => {
    response.on("close", () => closed++).writeHead(500);
    response.write("a body that never ends");
  });
  const last = await createFetch({ backoff: 1 })(url);
  await vi.waitFor(() => expect(closed).toBe(3), 10_000);
  expect((await last.body.getReader().read()).done).toBe(false);
});

it("retries after a dropped connection", async () => {
  let requests = 0;
  const url = await serve((request, response) =>
    ++requests === 1 ? request.socket.destroy() : response.end("ok"),
  );
  expect(await (await createFetch({ backoff: 1 })(url)).text()).toBe("ok");
});

it("lets the signal end a request in flight", async () => {
  const controller = new AbortController();
  let closed: Promise<unknown>;
  const url = await serve((_request, response) => {
    closed = once(response, "close");
    controller.abort("stop");
  });
  await expect(createFetch()(url, { signal: controller.signal })).rejects.toBe("stop");
  await closed;
});

it("can replace the global fetch", async () => {
  const url = await serve((_request, response) => response.end("ok"));
  vi.stubGlobal("fetch", createFetch());
  onTestFinished(() => void vi.unstubAllGlobals());
  expect(await (await fetch(url)).text()).toBe("ok");
});
