import express from "express";
import { adapter, announce, HOST, options } from "./setup.mjs";

const server = express()
  .use(adapter.rateLimit(options))
  .get("/", (_req, res) => res.send("hello"))
  .listen(0, HOST, () => announce(server));
