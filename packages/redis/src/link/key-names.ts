import { hash } from "node:crypto";

const FORMAT_VERSION = 1;
/** 96 bits: too many for anyone to find a key that stands for another client's. */
const HASH_LENGTH = 16;

/** Names the Redis keys of a client. All of them share a hash tag, and so a Cluster slot. */
export class KeyNames {
  readonly #start: string;
  #lastKey: string | undefined;
  #lastStem = "";

  constructor(prefix: string) {
    this.#start = `${prefix}${FORMAT_VERSION}:{`;
  }

  /** What all the names for this key begin with. */
  stem(key: string): string {
    // A request's rules often share their key.
    if (key !== this.#lastKey) {
      // As JSON, since UTF-8 would turn every lone surrogate into the same character.
      const digest = hash("sha256", JSON.stringify(key), "base64url");
      this.#lastStem = `${this.#start}${digest.slice(0, HASH_LENGTH)}}`;
      this.#lastKey = key;
    }
    return this.#lastStem;
  }

  usage(rule: string, key: string): string {
    return `${this.stem(key)}:${rule}`;
  }

  pages(rule: string, key: string, series: number): string {
    return `${this.stem(key)}${series}:${rule}`;
  }

  mark(key: string, id: string): string {
    return `${this.stem(key)}call:${id}`;
  }
}
