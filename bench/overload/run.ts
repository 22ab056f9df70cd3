// Offers a real server three times its capacity, and draws docs/images/overload.svg.
// Usage: node --import tsx bench/overload/run.ts
import { fork } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { drawChart } from "./chart.js";
import {
  capacityAt,
  OFFERED,
  SECONDS,
  STAGE_SECONDS,
  SUBJECTS,
  type Subject,
  TARGET_MS,
} from "./scenario.js";

const GIVE_UP_MS = 1000;
const SETTLING_SECONDS = 5;

/** For each second, the 200s that came within twice the target latency. */
async function timelyAnswers(subject: Subject): Promise<number[]> {
  const server = fork(new URL("./server.ts", import.meta.url), [subject]);
  const [port] = await once(server, "message");
  const agent = new Agent({ keepAlive: true });
  const timely: number[] = Array(SECONDS + 1).fill(0);
  const start = performance.now();

  const send = (): void => {
    const sentAt = performance.now();
    const request = get({ host: "127.0.0.1", port, agent, timeout: GIVE_UP_MS }, (response) => {
      const now = performance.now();
      const isTimely = response.resume().statusCode === 200 && now - sentAt <= 2 * TARGET_MS;
      if (isTimely) timely[Math.floor((now - start) / 1000)]++;
    });
    request.on("timeout", () => request.destroy()).on("error", () => {});
  };
  // An open loop: slow answers do not slow the arrivals.
  for (let sent = 0; sent < SECONDS * OFFERED; await sleep(1)) {
    for (; sent < ((performance.now() - start) * OFFERED) / 1000; sent++) send();
  }
  agent.destroy();
  server.kill();
  return timely.slice(0, SECONDS);
}

function settledShare(timely: number[], stage: number): string {
  const first = stage * STAGE_SECONDS;
  const shares = timely
    .slice(first + SETTLING_SECONDS, first + STAGE_SECONDS)
    .map((count) => (100 * count) / capacityAt(first));
  const mean = shares.reduce((sum, share) => sum + share) / shares.length;
  return `${mean.toFixed(0)}% (worst second ${Math.min(...shares).toFixed(0)}%)`;
}

const results = new Map<Subject, number[]>();
for (const subject of Object.keys(SUBJECTS) as Subject[]) {
  const timely = await timelyAnswers(subject);
  results.set(subject, timely);
  console.log(
    `| ${subject} | ${[0, 1, 2].map((stage) => settledShare(timely, stage)).join(" | ")} |`,
  );
}
writeFileSync(new URL("../../docs/images/overload.svg", import.meta.url), drawChart(results));
