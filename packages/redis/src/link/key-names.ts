import { hash } from "node:crypto";
import { detached } from "@headgate/core/internal";

const FORMAT_VERSION = 1;
/** 96 bits: too many for anyone to find a key that stands for another client's. */
const HASH_LENGTH = 16;
/** Hashing a key takes longer than deciding on it, and clients come back. */
const MOST_REMEMBERED = 16_384;
const LONGEST_REMEMBERED = 128;
/** Of new keys. A regular client still gets in soon, and a flood leaves little to collect. */
const SHARE_WHEN_CROWDED = 1 / 8;

/** Names the Redis keys of a client. All of them share a hash tag, and so a Cluster slot. */
export class KeyNames {
  readonly #start: string;
  readonly #stems = new Map<string, string>();
  #isCrowded = false;
  #lastKey: string | undefined;
  #lastStem = "";

  constructor(prefix: string) {
    this.#start = `${prefix}${FORMAT_VERSION}:{`;
  }

  /** What all the names for this key begin with. */
  stem(key: string): string {
    // A request's rules often share their key.
    if (key !== this.#lastKey) {
      this.#lastStem = key.length > LONGEST_REMEMBERED ? this.#makeStem(key) : this.#recall(key);
      this.#lastKey = key;
    }
    return this.#lastStem;
  }

  #recall(key: string): string {
    const known = this.#stems.get(key);
    if (known !== undefined) return known;
    const stem = this.#makeStem(key);
    if (this.#isCrowded && Math.random() >= SHARE_WHEN_CROWDED) return stem;
    if (this.#stems.size === MOST_REMEMBERED) {
      this.#stems.clear();
      this.#isCrowded = true;
    }
    this.#stems.set(detached(key), stem);
    return stem;
  }

  #makeStem(key: string): string {
    // As JSON, since UTF-8 would turn every lone surrogate into the same character.
    const digest = hash("sha256", JSON.stringify(key), "base64url");
    // Joined, so that it is one flat string and holds on to none of its parts.
    return [this.#start, digest.slice(0, HASH_LENGTH), "}"].join("");
  }
}

export function usageName(stem: string, rule: string): string {
  return `${stem}:${rule}`;
}

export function pagesName(stem: string, rule: string, series: number): string {
  return `${stem}${series}:${rule}`;
}

export function markName(stem: string, id: string): string {
  return `${stem}call:${id}`;
}
