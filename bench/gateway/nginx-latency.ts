// What a limiter adds to a request through the shipped NGINX configuration. Needs wrk and nginx.
//   npm run build && node --import tsx bench/gateway/nginx-latency.ts
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startProxy } from "../../test/gateway/proxies.js";
import { median, type Result, type Server, startBare, startHeadgate, wrk } from "./load.js";

const ROUNDS = 5;
const CONNECTIONS = [1, 16];
const INCLUDE = "include headgate.conf;";
const ZONE = "limit_req_zone $binary_remote_addr zone=ip:1m rate=1000000r/s;";

const SETUPS: Record<string, (conf: string) => string> = {
  "no limiter": (conf) => conf.replace(INCLUDE, ""),
  limit_req: (conf) =>
    conf
      .replace(INCLUDE, "limit_req zone=ip burst=1000000 nodelay;")
      .replace("access_log off;", `$& ${ZONE}`),
  Headgate: (conf) => conf,
};

async function compare(proxies: readonly Server[], connections: number): Promise<void> {
  const results = proxies.map((): Result[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, { url }] of proxies.entries()) {
      results[index].push(await wrk(`${url}/orders`, 1, `-c${connections}`));
    }
  }
  const typical = (index: number, figure: keyof Result): number =>
    median(results[index].map((result) => result[figure]));
  const rows = Object.keys(SETUPS).map((setup, index) => ({
    setup,
    connections,
    "requests/s": Math.round(typical(index, "perSecond")),
    "p50 ms": typical(index, "p50Ms").toFixed(3),
    "p99 ms": typical(index, "p99Ms").toFixed(3),
    "p99 added": (typical(index, "p99Ms") - typical(0, "p99Ms")).toFixed(3),
  }));
  console.table(rows);
}

const [app, gateway] = [await startBare(), await startHeadgate()];
const folders = Object.keys(SETUPS).map(() => mkdtempSync(join(tmpdir(), "headgate-bench-")));
const proxies: Server[] = [];
try {
  for (const [index, edit] of Object.values(SETUPS).entries()) {
    const setup = { folder: folders[index], app: app.url, gateway: gateway.url, edit };
    proxies.push(await startProxy("nginx", setup));
    await wrk(`${proxies[index].url}/orders`, 4, "-c16");
  }
  for (const connections of CONNECTIONS) await compare(proxies, connections);
} finally {
  await Promise.all([...proxies, app, gateway].map((server) => server.stop()));
  for (const folder of folders) rmSync(folder, { recursive: true });
}
