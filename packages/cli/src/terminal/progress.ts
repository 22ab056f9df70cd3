import type { Streams } from "./terminal.js";

const REDRAW_INTERVAL = 100;
const LINE_INTERVAL = 5000;
const CLEAR_LINE = "\r\u001b[K";

/** One line that is redrawn in a terminal. Anywhere else, a new line every few seconds. */
export class Progress {
  readonly #stream: Streams["stderr"];
  #shownAt = performance.now();
  #isDrawn = false;

  constructor(stream: Streams["stderr"]) {
    this.#stream = stream;
  }

  show(text: string): void {
    const { isTTY = false } = this.#stream;
    const now = performance.now();
    const isFirstDrawing = isTTY && !this.#isDrawn;
    if (!isFirstDrawing && now - this.#shownAt < (isTTY ? REDRAW_INTERVAL : LINE_INTERVAL)) return;
    this.#shownAt = now;
    this.#isDrawn = isTTY;
    this.#stream.write(isTTY ? CLEAR_LINE + text : `${text}\n`);
  }

  clear(): void {
    if (this.#isDrawn) this.#stream.write(CLEAR_LINE);
    this.#isDrawn = false;
  }
}
