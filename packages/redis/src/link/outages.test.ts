import { expect, it, onTestFinished, vi } from "vitest";
import { Outages } from "./outages.js";

it("begins no second outage for a call that was left over from the first", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const onDown = vi.fn();
  const outages = new Outages({ probe: async () => true, onDown, onUp() {} });
  const openCall = () => ({ shard: "", key: "a", openedAt: performance.now() });
  const straggler = openCall();
  outages.begin(openCall(), "first");
  await vi.runAllTimersAsync();

  outages.begin(straggler, "left over");
  expect(outages.any).toBe(false);
  outages.begin(openCall(), "second");
  expect(onDown.mock.calls.map(([, reason]) => reason)).toEqual(["first", "second"]);
});
