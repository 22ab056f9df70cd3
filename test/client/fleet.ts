import { fork } from "node:child_process";
import { once } from "node:events";
import { ROOT } from "../support/workspace.js";
import { listen } from "./servers.js";

/** Has three processes share 10 calls a second. Gives each call's arrival, in ms from the start. */
export async function runFleet(redisUrl: string, callsEach: number): Promise<number[]> {
  const arrivals: number[] = [];
  const api = await listen((request, response) => {
    if (request.url === "/") arrivals.push(performance.now());
    response.end();
  });
  const args = [redisUrl, api.url, `${callsEach}`];
  const options = { cwd: ROOT, execArgv: ["--import", "tsx"] };
  const members = [1, 2, 3].map(() => fork("test/client/fleet-member.ts", args, options));
  const exited = Promise.all(members.map((member) => once(member, "exit")));
  try {
    await Promise.race([Promise.all(members.map((member) => once(member, "message"))), exited]);
    const start = performance.now();
    for (const member of members) member.send("go");
    await exited;
    return arrivals.map((time) => time - start);
  } finally {
    for (const member of members) member.kill("SIGKILL");
    api.close();
  }
}
