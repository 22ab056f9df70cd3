import type { AlgorithmName } from "@headgate/core";
import type { SkippedLines } from "../logs/log-reader.js";

export interface RuleReport {
  readonly rule: string;
  readonly key: readonly string[];
  readonly algorithm: AlgorithmName;
  readonly quota: string;
  /** Its refusals are what it would have refused, and are in no other figure. */
  readonly shadow: boolean;
  readonly requests: number;
  readonly refused: number;
  /** Distinct keys. */
  readonly clients: number;
  readonly clientsRefused: number;
  /** The lowest `limit` that refuses 99% and 99.9% of clients nothing. Null if there is none. */
  readonly smallestLimit: { readonly p99: number | null; readonly p999: number | null };
}

/** What one run of the policy over the logs came to. */
export interface Totals {
  readonly refused: number;
  readonly clientsRefused: number;
  /** Admitted after a wait in a leaky bucket. */
  readonly delayed: number;
  readonly longestDelayMs: number;
  readonly rules: readonly RuleReport[];
}

export interface TimelineReport {
  /** When the first step starts. */
  readonly start: string;
  readonly stepMs: number;
  readonly requests: readonly number[];
  readonly refused: readonly number[];
}

/** What `replay --json` prints. */
export interface ReplayReport extends Totals {
  readonly policy: string;
  readonly logs: readonly string[];
  readonly from: string;
  readonly to: string;
  readonly requests: number;
  readonly skipped: number;
  readonly skippedLines: readonly SkippedLines[];
  readonly unjudged: readonly { readonly rule: string; readonly reason: string }[];
  readonly clients: readonly { readonly client: string; readonly refused: number }[];
  readonly routes: readonly { readonly route: string; readonly refused: number }[];
  readonly notes: readonly string[];
  readonly comparison?: readonly (Totals & { readonly algorithm: AlgorithmName })[];
  readonly timeline: TimelineReport;
}
