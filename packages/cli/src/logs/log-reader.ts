import { stripVTControlCharacters } from "node:util";
import { CommandError } from "../failure.js";
import { commonFormatParser } from "./common-format.js";
import type { Entry, LineParser } from "./entry.js";
import { jsonFormatParser } from "./json-format.js";
import { LONGEST_LINE, readLines } from "./lines.js";

/** Lines that were skipped for one reason. Their text is not kept, as it may hold a credential. */
export interface SkippedLines {
  readonly reason: string;
  lines: number;
  /** Where the first of them is, as `file:line`. */
  readonly first: string;
}

/** Reads logs line by line, and keeps account of what they lack. */
export class LogReader {
  lines = 0;
  /** The fields and details that any line has. */
  readonly logged = new Set<string>();
  hasFractionsOfSeconds = false;
  requestsWithoutAddress = 0;

  readonly #skipped = new Map<string, SkippedLines>();
  readonly #parseCommon: LineParser;
  readonly #parseJson: LineParser;

  constructor(wanted: readonly string[], jsonPaths: ReadonlyMap<string, string>) {
    this.#parseCommon = commonFormatParser(wanted);
    this.#parseJson = jsonFormatParser(wanted, jsonPaths);
  }

  get skipped(): SkippedLines[] {
    return [...this.#skipped.values()];
  }

  /**
   * Throws if the log has text but not one request. `textLength` is all that was read since the
   * last entry, skipped lines too: an entry keeps the whole chunk that it was cut from in memory.
   */
  async read(
    name: string,
    source: AsyncIterable<Buffer>,
    onEntry: (entry: Entry, textLength: number) => void,
  ): Promise<void> {
    let lineNumber = 0;
    let textLength = 0;
    let hasRequests = false;
    let firstFault: string | undefined;
    for await (const batch of linesOf(name, source)) {
      for (const written of batch) {
        lineNumber++;
        textLength += written.length + 1;
        const line = withoutColours(written).trim();
        if (line === "") continue;
        this.lines++;
        const entry = written.length > LONGEST_LINE ? "over 1 MB long" : this.#parse(line);
        if (typeof entry === "string") {
          firstFault ??= `line ${lineNumber}: ${entry}`;
          this.#skip(entry, name, lineNumber);
        } else {
          hasRequests = true;
          this.#noteFields(entry);
          onEntry(entry, textLength);
          textLength = 0;
        }
      }
    }
    if (hasRequests || firstFault === undefined) return;
    throw new CommandError(
      `${name} has no line that reads as a request (${firstFault}). Give an access log in the ` +
        "common or combined format or as JSON lines, in UTF-8, plain or gzipped.",
    );
  }

  #parse(line: string): Entry | string {
    if (line.startsWith("{")) return this.#parseJson(line);
    if (line === "[" || line.startsWith("[{")) return "a JSON list; split it with jq -c '.[]'";
    const entry = this.#parseCommon(line);
    // Docker Compose and syslog put a label before each line.
    const json = typeof entry === "string" && line.endsWith("}") ? line.indexOf('{"') : -1;
    return json === -1 ? entry : this.#parseJson(line.slice(json));
  }

  #skip(reason: string, name: string, lineNumber: number): void {
    const known = this.#skipped.get(reason);
    if (known !== undefined) known.lines++;
    else this.#skipped.set(reason, { reason, lines: 1, first: `${name}:${lineNumber}` });
  }

  #noteFields({ time, address, method, target, status, details }: Entry): void {
    const { logged } = this;
    this.hasFractionsOfSeconds ||= time % 1000 !== 0;
    if (address === undefined) this.requestsWithoutAddress++;
    else logged.add("address");
    if (method !== undefined) logged.add("method");
    if (target !== undefined) logged.add("target");
    if (!logged.has("query") && target?.includes("?")) logged.add("query");
    if (status !== undefined) logged.add("status");
    for (const name in details) logged.add(name);
  }
}

function withoutColours(line: string): string {
  return line.includes("\u001b") ? stripVTControlCharacters(line) : line;
}

async function* linesOf(name: string, source: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  try {
    yield* readLines(source);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code?.startsWith("Z_") ? `its gzip data is damaged (${message})` : message;
    throw new CommandError(`${name} cannot be read: ${cause}.`);
  }
}
