import type { Details, Entry } from "../logs/entry.js";
import type { Scratch, Stashed } from "./scratch.js";

/** Entries hold on to the text that they were cut from, so a run is measured in that. */
const DEFAULT_RUN_LENGTH = 4 * 2 ** 20;
const ENTRIES_PER_BLOCK = 128;
const VALUES_PER_ENTRY = 6;

/** Some entries in time order, put aside in blocks. */
interface Run {
  readonly start: number;
  readonly blocks: readonly Stashed[];
}

/** An external merge sort by time. Entries of the same time stay in the order of the logs. */
export class TimeSorter {
  count = 0;
  earliest = Infinity;
  latest = -Infinity;

  readonly #scratch: Scratch;
  readonly #runLength: number;
  readonly #runs: Run[] = [];
  #pending: Entry[] = [];
  #pendingLength = 0;

  constructor(scratch: Scratch, runLength = DEFAULT_RUN_LENGTH) {
    this.#scratch = scratch;
    this.#runLength = runLength;
  }

  add(entry: Entry, lineLength: number): void {
    this.count++;
    if (entry.time < this.earliest) this.earliest = entry.time;
    if (entry.time > this.latest) this.latest = entry.time;
    this.#pending.push(entry);
    this.#pendingLength += lineLength;
    if (this.#pendingLength >= this.#runLength) this.#endRun();
  }

  /** Each call starts again from the earliest. */
  *sorted(): Generator<Entry> {
    this.#endRun();
    // A sorted list is a heap already.
    const heap = this.#runs.map((run, order) => new Cursor(run, order)).sort(compare);
    while (heap.length > 0) {
      yield heap[0].take();
      if (heap[0].time === Infinity) {
        heap[0] = heap[heap.length - 1];
        heap.pop();
      }
      sinkFirst(heap);
    }
  }

  #endRun(): void {
    const entries = this.#pending.sort((a, b) => a.time - b.time);
    if (entries.length === 0) return;
    const start = entries[0].time;
    const blocks: Stashed[] = [];
    for (let from = 0; from < entries.length; from += ENTRIES_PER_BLOCK) {
      const values: unknown[] = [];
      for (const each of entries.slice(from, from + ENTRIES_PER_BLOCK)) {
        const { time, address, method, target, status, details } = each;
        values.push(time - start, address, method, target, status, details);
      }
      blocks.push(this.#scratch.stash(Buffer.from(JSON.stringify(values))));
    }
    this.#runs.push({ start, blocks });
    this.#pending = [];
    this.#pendingLength = 0;
  }
}

/** A place in a run. It reads no block before that block's turn has come. */
class Cursor {
  /** That of the next entry, or Infinity at the end. */
  time: number;

  readonly #run: Run;
  #values: unknown[] = [];
  #nextBlock = 0;
  #index = 0;

  constructor(
    run: Run,
    readonly order: number,
  ) {
    this.#run = run;
    this.time = run.start;
  }

  take(): Entry {
    if (this.#nextBlock === 0) this.#load();
    const values = this.#values;
    const index = this.#index;
    const entry: Entry = {
      time: this.time,
      address: (values[index + 1] as string | null) ?? undefined,
      method: (values[index + 2] as string | null) ?? undefined,
      target: (values[index + 3] as string | null) ?? undefined,
      status: (values[index + 4] as number | null) ?? undefined,
      details: (values[index + 5] as Details | null) ?? undefined,
    };
    this.#index += VALUES_PER_ENTRY;
    if (this.#index === values.length) this.#load();
    this.time = this.#run.start + ((this.#values[this.#index] as number | undefined) ?? Infinity);
    return entry;
  }

  #load(): void {
    const block = this.#run.blocks.at(this.#nextBlock++);
    this.#values = block === undefined ? [] : JSON.parse(block().toString());
    this.#index = 0;
  }
}

function compare(a: Cursor, b: Cursor): number {
  return a.time - b.time || a.order - b.order;
}

function sinkFirst(heap: Cursor[]): void {
  const sinking = heap[0];
  for (let parent = 0, child = 1; child < heap.length; parent = child, child = 2 * child + 1) {
    if (child + 1 < heap.length && compare(heap[child + 1], heap[child]) < 0) child++;
    if (compare(sinking, heap[child]) < 0) return;
    heap[parent] = heap[child];
    heap[child] = sinking;
  }
}
