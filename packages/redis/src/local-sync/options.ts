import { type Duration, OptionError } from "@headgate/core";
import { checkOptionNames, checkWholeNumber, parseDuration } from "@headgate/core/internal";

export interface LocalSyncOptions {
  /** The longest that a process acts on one answer from the shared store. Default `"1s"`. */
  interval?: Duration;
  /** The most of a key's quota that one process holds at a time. Default 0.02. */
  share?: number;
  /** The most keys to follow. Others go straight to the shared store. Default 10,000. */
  maxKeys?: number;
}

export interface Settings {
  readonly interval: number;
  readonly share: number;
  readonly maxKeys: number;
}

const SHORTEST_INTERVAL = 10;
const LONGEST_INTERVAL = 60_000;
const HIGHEST_SHARE = 0.25;
const HIGHEST_MAX_KEYS = 1_000_000;

export function parseSettings(options: LocalSyncOptions): Settings {
  checkOptionNames(options, ["interval", "share", "maxKeys"], []);
  const { interval: written = "1s", share = 0.02, maxKeys = 10_000 } = options;
  const interval = parseDuration(written, ["interval"]);
  if (interval < SHORTEST_INTERVAL || interval > LONGEST_INTERVAL) {
    throw new OptionError(["interval"], written, 'Use a duration from "10ms" to "1m".');
  }
  if (typeof share !== "number" || !(share > 0 && share <= HIGHEST_SHARE)) {
    const fix = `Use a fraction above 0 and up to ${HIGHEST_SHARE}, such as 0.02 for 2%.`;
    throw new OptionError(["share"], share, fix);
  }
  return { interval, share, maxKeys: checkWholeNumber(maxKeys, ["maxKeys"], 1, HIGHEST_MAX_KEYS) };
}
