// One of the processes of race.test.ts: makes 500 calls under the rule in each message.
import { createLimiter, type RuleOptions } from "headgate";
import { redisStore } from "headgate/redis";

const store = redisStore({ url: process.argv[2], timeout: "30s", whenDown: "refuse" });

process.on("message", async (rule: RuleOptions) => {
  const limiter = createLimiter({ ...rule, store });
  let admitted = 0;
  const caller = async () => {
    for (let i = 0; i < 50; i++) if ((await limiter.consume("shared")).allowed) admitted++;
  };
  await Promise.all(Array.from({ length: 10 }, caller));
  process.send?.(admitted);
});
process.on("disconnect", () => store.close());
