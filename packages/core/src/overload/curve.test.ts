import { expect, test } from "vitest";
import { adaptiveMultiplier } from "./curve.js";

test.each([
  [{}, 1],
  [{ latencyP99: 500, errorRate: 0.01, queueDepth: 1000, cpuUtilization: 0.8 }, 1],
  [{ latencyP99: 501 }, 0.8],
  [{ latencyP99: 1001 }, 0.48],
  [{ errorRate: 0.011 }, 0.5],
  [{ queueDepth: 1001 }, 0.7],
  [{ cpuUtilization: 0.81 }, 0.8],
  [{ latencyP99: 2000, errorRate: 1, queueDepth: 5000, cpuUtilization: 1 }, 0.1344],
])("%j gives %d", (health, multiplier) => {
  expect(adaptiveMultiplier(health)).toBe(multiplier);
});
