/** How a process is doing. Shares run from 0 to 1. */
export interface Health {
  /** In milliseconds. */
  latencyP99: number;
  /** The share of responses that are 5xx. */
  errorRate: number;
  /** Requests in flight. */
  queueDepth: number;
  /** The share of one core. */
  cpuUtilization: number;
}

export const HEALTHY: Readonly<Health> = {
  latencyP99: 0,
  errorRate: 0,
  queueDepth: 0,
  cpuUtilization: 0,
};

/**
 * The default curve of an adaptive rule: what its limit is multiplied by.
 *
 * @example
 * adaptiveMultiplier({ latencyP99: 600, errorRate: 0.02 }); // 0.4
 */
export function adaptiveMultiplier(health: Partial<Health>): number {
  const { latencyP99 = 0, errorRate = 0, queueDepth = 0, cpuUtilization = 0 } = health;
  let multiplier = 1;
  if (latencyP99 > 500) multiplier *= 0.8;
  if (latencyP99 > 1000) multiplier *= 0.6;
  if (errorRate > 0.01) multiplier *= 0.5;
  if (queueDepth > 1000) multiplier *= 0.7;
  if (cpuUtilization > 0.8) multiplier *= 0.8;
  return Number(multiplier.toFixed(5));
}
