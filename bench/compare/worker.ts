// One subject in a process of its own. It runs a round for each message.
import { executionAsyncResource } from "node:async_hooks";
import type { Round } from "./figures.js";

// A full collection at a moment when no tick is pending leaves `process.nextTick` eight times slower
// for good. That chance outweighs any limiter's cost, so every subject keeps one tick's object alive.
process.nextTick(() => Object.assign(globalThis, { keptTick: executionAsyncResource() }));

const [work, subject, settings] = process.argv.slice(2);
const { prepare } = await import(`./work/${work}.js`);
const round: Round = await prepare(subject, JSON.parse(settings));

process.on("message", async () => process.send?.(await round()));
process.on("disconnect", () => process.exit());
process.send?.("ready");
