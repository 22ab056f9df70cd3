import type { Scratch, Stashed } from "./scratch.js";

const PARTITIONS = 32;
const NUMBERS_PER_BLOCK = 2048;

interface Partition {
  readonly blocks: Stashed[];
  /** Pairs of a key's hash and an event. */
  pending: number[];
}

/**
 * Collects events, which are numbers, and hands them back key by key. Keys are spread over
 * partitions by a 52-bit hash, so only a share of them is ever in memory.
 */
export class Histories {
  readonly #scratch: Scratch;
  readonly #partitions: Partition[] = Array.from({ length: PARTITIONS }, () => ({
    blocks: [],
    pending: [],
  }));

  constructor(scratch: Scratch) {
    this.#scratch = scratch;
  }

  add(key: string, event: number): void {
    let low = 0x811c9dc5;
    let high = 0x2f0b4c47;
    for (let i = 0; i < key.length; i++) {
      const unit = key.charCodeAt(i);
      low = Math.imul(low ^ unit, 0x9e3779b1);
      low ^= low >>> 15;
      high = Math.imul(high ^ unit, 0x85ebca77);
      high ^= high >>> 13;
    }
    const partition = this.#partitions[(high >>> 0) % PARTITIONS];
    const length = partition.pending.push((high >>> 12) * 2 ** 32 + (low >>> 0), event);
    if (length === NUMBERS_PER_BLOCK) this.#flush(partition);
  }

  /** Each key's events, in the order added. */
  *byKey(): Generator<Float64Array> {
    for (const partition of this.#partitions) {
      this.#flush(partition);
      const spans = new Map<number, { size: number; end: number }>();
      forEachPair(partition, (hash) => {
        const span = spans.get(hash);
        if (span === undefined) spans.set(hash, { size: 1, end: 0 });
        else span.size++;
      });
      let total = 0;
      for (const span of spans.values()) {
        span.end = total;
        total += span.size;
      }
      const events = new Float64Array(total);
      forEachPair(partition, (hash, event) => {
        events[(spans.get(hash) as { end: number }).end++] = event;
      });
      for (const { size, end } of spans.values()) yield events.subarray(end - size, end);
    }
  }

  #flush(partition: Partition): void {
    if (partition.pending.length === 0) return;
    const { buffer } = new Float64Array(partition.pending);
    partition.blocks.push(this.#scratch.stash(Buffer.from(buffer)));
    partition.pending = [];
  }
}

function forEachPair({ blocks }: Partition, visit: (hash: number, event: number) => void): void {
  for (const block of blocks) {
    const numbers = new Float64Array(block().buffer);
    for (let i = 0; i < numbers.length; i += 2) visit(numbers[i], numbers[i + 1]);
  }
}
