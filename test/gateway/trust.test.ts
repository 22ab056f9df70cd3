import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { expect, onTestFinished, test } from "vitest";
import { shouldRateLimit } from "./envoy-client.js";
import { gateway, rule } from "./support.js";

/** Every connection is on loopback, so a distant peer is one whose socket says that it is. */
function comeFrom(address: string): void {
  const relabel = ({ socket }) =>
    Object.defineProperty(socket, "remoteAddress", { value: address });
  subscribe("net.server.socket", relabel);
  onTestFinished(() => void unsubscribe("net.server.socket", relabel));
}

test.each([
  { peer: "127.0.0.5", isBelieved: true },
  { peer: "::1", isBelieved: true },
  { peer: "::ffff:127.0.0.1", isBelieved: true },
  { peer: "10.0.0.1", isBelieved: false },
  { peer: "2001:db8::1", isBelieved: false },
  { peer: "10.0.0.1", trust: 1, isBelieved: false },
  { peer: "10.0.0.1", trust: "10.0.0.0/24", isBelieved: true },
  { peer: "10.0.1.1", trust: "10.0.0.0/24", isBelieved: false },
  { peer: "10.0.0.1", trust: 1, proxies: ["private"], isBelieved: true },
])("$peer, with trust_proxy $trust and $proxies, is believed: $isBelieved", async (row) => {
  const options = { proxies: row.proxies, grpcPort: 0 };
  const { check, grpcAddress, url } = await gateway([rule(9)], { trust_proxy: row.trust }, options);
  comeFrom(row.peer);
  const { status } = await check();
  const call = await shouldRateLimit(grpcAddress, [{ entries: { remote_address: "192.0.2.1" } }]);
  expect([status, call.status]).toEqual(row.isBelieved ? [200, 0] : [403, 7]);
  const metrics = await (await fetch(`${url}/metrics`)).text();
  expect(metrics.includes("headgate_decisions_total")).toBe(row.isBelieved);
});
