import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CommandError } from "../failure.js";

/** Gives back the bytes that were put aside. */
export type Stashed = () => Buffer;

const DEFAULT_MEMORY = 16 * 2 ** 20;

/** Puts bytes aside: the first in memory, the rest in a temporary file. */
export class Scratch {
  #memoryLeft: number;
  #file: number | undefined;
  #fileSize = 0;

  constructor(memory = DEFAULT_MEMORY) {
    this.#memoryLeft = memory;
  }

  stash(bytes: Buffer): Stashed {
    this.#memoryLeft -= bytes.length;
    return this.#memoryLeft >= 0 ? inMemory(bytes) : this.#write(bytes);
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #write(bytes: Buffer): Stashed {
    try {
      this.#file ??= openNamelessFile();
      writeFileSync(this.#file, bytes);
    } catch (error) {
      throw new CommandError(
        `Sorting this log needs room in ${tmpdir()} (${(error as Error).message}). ` +
          "Set TMPDIR to a folder that has some.",
      );
    }
    this.#fileSize += bytes.length;
    return inFile(this.#file, this.#fileSize - bytes.length, bytes.length);
  }
}

function inMemory(bytes: Buffer): Stashed {
  return () => bytes;
}

function inFile(file: number, position: number, length: number): Stashed {
  return () => {
    const bytes = Buffer.allocUnsafeSlow(length);
    readSync(file, bytes, 0, length, position);
    return bytes;
  };
}

/** It holds addresses and keys. Without a name, it is gone however the process ends. */
function openNamelessFile(): number {
  const path = join(tmpdir(), `headgate-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return file;
}
