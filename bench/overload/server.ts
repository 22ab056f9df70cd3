// An Express app in front of a stand-in database, which serves one query at a time.
import type { AddressInfo } from "node:net";
import express from "express";
import { rateLimit } from "headgate/express";
import { capacityAt, SUBJECTS, type Subject } from "./scenario.js";

const NETWORK_MS = 15;
const options = SUBJECTS[process.argv[2] as Subject];
let start: number | undefined;
let databaseFreeAt = 0;

const app = express();
if (options !== undefined) app.use(rateLimit(options));
app.get("/", (_req, res) => {
  start ??= performance.now();
  const now = performance.now() - start;
  databaseFreeAt = Math.max(now, databaseFreeAt);
  databaseFreeAt += 1000 / capacityAt(databaseFreeAt / 1000);
  setTimeout(() => res.end("ok"), databaseFreeAt - now + NETWORK_MS);
});

const server = app.listen(0, "127.0.0.1", () =>
  process.send?.((server.address() as AddressInfo).port),
);
