import { fileError } from "../../source/mistakes.js";
import type { Origin } from "../draft.js";

export interface Directive extends Origin {
  readonly name: string;
  readonly args: readonly string[];
  /** Undefined for one that ends in ";". */
  readonly block?: Directive[];
}

const DEEPEST = 50;
const BLANK = /\s+|#[^\n]*/y;
const QUOTED = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'/sy;
// As in NGINX, "#", "}" and quotes are plain characters inside a word, and so is "{" after "$".
const WORD = /(?:\\.?|\$\{|[^\s;{\\])+/sy;
const LUA =
  /--\[(=*)\[.*?(?:\]\1\]|$)|--[^\n]*|\[(=*)\[.*?(?:\]\2\]|$)|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|[{}]/gs;

/** Reads NGINX's syntax, keeping each directive's line and column. */
export function parseNginx(text: string, file: string): Directive[] {
  return new Parser(text.replace(/\r\n?/g, "\n"), file).block(undefined, 0);
}

class Parser {
  #offset = 0;
  #line = 1;
  #lineStart = 0;

  constructor(
    readonly text: string,
    readonly file: string,
  ) {}

  block(opener: Origin | undefined, depth: number): Directive[] {
    if (depth > DEEPEST) throw fileError(this.file, "Blocks nest too deeply.", opener);
    const directives: Directive[] = [];
    for (let next = this.#peek(); next !== undefined; next = this.#peek()) {
      if (next === "}" && opener !== undefined) {
        this.#advance(1);
        return directives;
      }
      if (";{}".includes(next)) throw fileError(this.file, `Remove this "${next}".`, this.#here());
      directives.push(this.#directive(depth));
    }
    if (opener === undefined) return directives;
    throw fileError(this.file, 'This block is never closed. Add its "}".', opener);
  }

  #directive(depth: number): Directive {
    const origin = { file: this.file, ...this.#here() };
    const words: string[] = [];
    for (let next = this.#peek(); next !== ";" && next !== "{"; next = this.#peek()) {
      if (next === undefined || next === "}") {
        throw fileError(this.file, 'This directive has no end. Add its ";".', origin);
      }
      words.push(this.#word(next));
    }
    const [name, ...args] = words;
    const opensBlock = this.#peek() === "{";
    this.#advance(1);
    if (!opensBlock) return { ...origin, name, args };
    const block = name.endsWith("_by_lua_block")
      ? this.#skipLua(origin)
      : this.block(origin, depth + 1);
    return { ...origin, name, args, block };
  }

  #word(first: string): string {
    const found = this.#take(first === '"' || first === "'" ? QUOTED : WORD);
    if (found === null) throw fileError(this.file, "This quote is never closed.", this.#here());
    return (found[1] ?? found[2] ?? found[0]).replace(/\\(["'\\])/g, "$1");
  }

  #skipLua(opener: Origin): Directive[] {
    let depth = 1;
    LUA.lastIndex = this.#offset;
    for (let found = LUA.exec(this.text); found !== null; found = LUA.exec(this.text)) {
      if (found[0] === "{") depth++;
      if (found[0] !== "}" || --depth > 0) continue;
      this.#advance(LUA.lastIndex - this.#offset);
      return [];
    }
    throw fileError(this.file, 'This block is never closed. Add its "}".', opener);
  }

  /** The next character that is neither space nor comment. */
  #peek(): string | undefined {
    while (this.#take(BLANK) !== null);
    return this.text[this.#offset];
  }

  #take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.#offset;
    const found = token.exec(this.text);
    if (found !== null) this.#advance(found[0].length);
    return found;
  }

  #advance(length: number): void {
    for (const end = this.#offset + length; this.#offset < end; ) {
      if (this.text[this.#offset++] !== "\n") continue;
      this.#line++;
      this.#lineStart = this.#offset;
    }
  }

  #here(): { line: number; column: number } {
    return { line: this.#line, column: this.#offset - this.#lineStart + 1 };
  }
}
