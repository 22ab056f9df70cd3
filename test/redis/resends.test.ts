import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { describe, expect, it, onTestFinished } from "vitest";
import { HOST } from "../support/redis-server.js";
import {
  atOnce,
  clientForTest,
  daily,
  inTurn,
  limiterForTest,
  scriptRuns,
  serverForTest,
  untilUp,
  VERSIONS,
} from "./harness.js";

/** Stands before Redis, and on request drops the link after a command has run, losing its reply. */
async function startLossyLink(port: number) {
  const link = { url: "", losesNextReply: false };
  const proxy = createServer((near) => {
    const far = connect(port, HOST);
    near.pipe(far);
    far.on("data", (bytes) => {
      if (link.losesNextReply) near.destroy();
      else near.write(bytes);
      link.losesNextReply = false;
    });
    near.on("error", () => {}).on("close", () => far.destroy());
    far.on("error", () => {}).on("close", () => near.destroy());
  });
  await once(proxy.listen(0, HOST), "listening");
  onTestFinished(() => void proxy.close());
  link.url = `redis://${HOST}:${(proxy.address() as AddressInfo).port}`;
  return link;
}

describe.each(VERSIONS)("a command that %s resends", (_, Client) => {
  it.each(["token-bucket", "concurrency"] as const)("refunds a %s once", async (algorithm) => {
    const link = await startLossyLink((await serverForTest()).port);
    const client = clientForTest(link.url, {}, Client);
    const { limiter } = limiterForTest({ client, clock: () => 0 }, { ...daily(10), algorithm });
    const [first] = await inTurn(limiter, "a", 5);
    link.losesNextReply = true;
    await limiter.refund(first);
    expect(await scriptRuns(client)).toBe(5 + 2);
    expect(await limiter.peek("a")).toMatchObject({ remaining: 6, storeDown: false });
  });

  it("is not followed by the script's source once nobody waits for it", async () => {
    const server = await serverForTest();
    const client = clientForTest(server.url, {}, Client);
    const { limiter } = limiterForTest({ client, timeout: "1s" }, daily(10));
    await untilUp(limiter);
    server.freeze();
    await atOnce(limiter, "a", 32 * 50);
    await server.kill();
    await server.start();
    await untilUp(limiter);
    const stats = await client.info("commandstats");
    expect(stats).toMatch(/cmdstat_evalsha:.*failed_calls=5\d/);
    expect(stats).toMatch(/cmdstat_eval:calls=\d,/);
  });
});
