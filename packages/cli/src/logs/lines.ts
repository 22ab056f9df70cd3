import { pipeline, Readable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { createGunzip } from "node:zlib";

export const LONGEST_LINE = 1_000_000;
const GZIP_FIRST_BYTE = 0x1f;
/** A carriage return at the end may be half of a pair that the next chunk completes. */
const LINE_BREAK = /\r\n|\n|\r(?!$)/;

/** The lines of a plain or gzipped stream, in batches. Little more than `LONGEST_LINE` is kept. */
export async function* readLines(source: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  const decoder = new StringDecoder();
  let rest = "";
  for await (const chunk of await unzipped(source)) {
    const text = rest + decoder.write(chunk);
    const lines = text.includes("\r") ? text.split(LINE_BREAK) : text.split("\n");
    rest = (lines.pop() as string).slice(0, LONGEST_LINE + 1);
    yield lines;
  }
  yield [rest + decoder.end()];
}

async function unzipped(source: AsyncIterable<Buffer>): Promise<AsyncIterable<Buffer>> {
  const chunks = source[Symbol.asyncIterator]();
  const first = await chunks.next();
  async function* whole(): AsyncGenerator<Buffer> {
    if (first.done) return;
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  if (first.value?.[0] !== GZIP_FIRST_BYTE) return whole();
  // An error reaches whoever reads the last stream.
  return pipeline(Readable.from(whole()), createGunzip({ chunkSize: 65_536 }), () => {});
}
