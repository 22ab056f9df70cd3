import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { fileError, quote } from "../../source/mistakes.js";
import { readText } from "../../source/read-text.js";
import type { Draft } from "../draft.js";
import { type Directive, parseNginx } from "./parse.js";

/** The files that NGINX ships hold no limits, so it is no loss when one is not at hand. */
const STOCK = /(^|\/)(mime\.types|fastcgi\.conf|(fastcgi|proxy|scgi|uwsgi)_params)$/;
const MOST_DIRECTIVES = 1_000_000;
const DEEPEST = 20;

/** The directives of a file, with each `include` replaced by what it names. */
export function readConfiguration(text: string, file: string, draft: Draft): Directive[] {
  const parsed = new Map<string, Directive[]>();
  let count = 0;

  const expand = (directives: readonly Directive[], depth: number): Directive[] =>
    directives.flatMap((directive) => {
      if (++count > MOST_DIRECTIVES || depth > DEEPEST) {
        const fix = "The includes never end. Look for a file that includes itself.";
        throw fileError(directive.file, fix, directive);
      }
      const { name, args, block } = directive;
      if (block !== undefined) return { ...directive, block: expand(block, depth) };
      if (name !== "include" || args.length !== 1) return directive;
      const files = findFiles(isAbsolute(args[0]) ? args[0] : join(dirname(file), args[0]));
      if (files.length === 0 && !STOCK.test(args[0])) {
        draft.dropped(
          directive,
          `No file here fits ${quote(args[0])}. Any limits in it are missing.`,
        );
      }
      return files.flatMap((each) => {
        const content = parsed.get(each) ?? parseNginx(readText(each), each);
        parsed.set(each, content);
        return expand(content, depth + 1);
      });
    });
  return expand(parseNginx(text, file), 0);
}

/** `*` and `?` may stand in any segment. */
function findFiles(pattern: string): string[] {
  if (!/[*?]/.test(pattern)) return existsSync(pattern) ? [pattern] : [];
  const source = basename(pattern)
    .replace(/[^\w*?]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", ".");
  const shape = new RegExp(`^(?!\\.)${source}$`);
  return findFiles(dirname(pattern)).flatMap((folder) =>
    namesIn(folder)
      .filter((name) => shape.test(name))
      .map((name) => join(folder, name)),
  );
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}
