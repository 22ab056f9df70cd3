import { type BigIntStats, statSync } from "node:fs";
import { stat } from "node:fs/promises";

const INTERVAL_MS = 150;
const UNREADABLE = "unreadable";

/** What the path leads to now. Any write, rename or swap of a link gives another version. */
export function versionOf(path: string): string {
  try {
    return describe(statSync(path, { bigint: true }));
  } catch {
    return UNREADABLE;
  }
}

/**
 * Calls `onSettled` once for each version after `first` that is the same on two looks in a row.
 * It polls, since file events miss swapped symlinks, network mounts and many container volumes.
 * Gives the function that stops it.
 */
export function pollFile(
  path: string,
  first: string,
  onSettled: (version: string, wasReplaced: boolean) => void,
): () => void {
  let [told, seen] = [first, first];
  let isStopped = false;
  const timer = setTimeout(async () => {
    const version = await stat(path, { bigint: true }).then(describe, () => UNREADABLE);
    if (isStopped) return;
    timer.refresh();
    const isSettled = version === seen && version !== told;
    seen = version;
    if (!isSettled) return;
    const wasReplaced = told !== UNREADABLE && fileOf(told) !== fileOf(version);
    told = version;
    onSettled(version, wasReplaced);
  }, INTERVAL_MS).unref();
  return () => {
    isStopped = true;
    clearTimeout(timer);
  };
}

function describe({ dev, ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return `${dev}:${ino} ${size} ${mtimeNs} ${ctimeNs}`;
}

function fileOf(version: string): string {
  return version.split(" ")[0];
}
