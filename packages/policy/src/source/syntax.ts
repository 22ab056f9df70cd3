import { LineCounter, type ParsedNode, parseDocument, type YAMLError } from "yaml";
import { fileError, PolicyError, type Position, printable } from "./mistakes.js";
import { hideBraces } from "./variables.js";

export interface Syntax {
  readonly root: ParsedNode;
  positionAt(offset: number): Position;
}

const ALIGN = "Check the indentation here and on the line above.";
const FIXES: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "A tab indents this line. Use spaces.",
  MULTIPLE_DOCS: 'A second document starts here. Remove the "---", or split the file.',
  BLOCK_AS_IMPLICIT_KEY: `A value holds ": ". Quote it, if it is one value. ${ALIGN}`,
  MULTILINE_IMPLICIT_KEY: `Write "name: value", with a space after the colon. ${ALIGN}`,
  BAD_INDENT: `The items here do not line up, or a bracket is not closed. ${ALIGN}`,
  TAG_RESOLVE_FAILED: 'A value starts with "!", which marks a YAML tag. Quote it.',
  BAD_DQ_ESCAPE: "In double quotes, a backslash starts an escape. Double it, or use single quotes.",
  RESOURCE_EXHAUSTION: "The file nests too deeply. Flatten it.",
};

/** Parses YAML, and so JSON too. Every scalar stays text: `007` may be an API key. */
export function parseSyntax(text: string, file: string): Syntax {
  const lineCounter = new LineCounter();
  const positionAt = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col };
  };
  const { contents, errors, warnings } = parseDocument(hideBraces(text.replace(/\r\n?/g, "\n")), {
    schema: "failsafe",
    // The library's own check takes quadratic time, and its pretty errors quote the file.
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter,
  });
  const faults = [...errors, ...warnings.filter(isUnknownTag)].map((error) => ({
    file,
    ...positionAt(error.pos[0]),
    message: FIXES[error.code] ?? describe(error),
  }));
  if (faults.length > 0) {
    throw new PolicyError(faults.filter(({ line }, index) => line !== faults[index - 1]?.line));
  }
  if (contents === null) throw fileError(file, "The file is empty.");
  return { root: contents, positionAt };
}

function isUnknownTag({ code, message }: YAMLError): boolean {
  return code === "TAG_RESOLVE_FAILED" && !/yaml\.org,2002:(int|float|bool)$/.test(message);
}

/** After a colon the library quotes the file, which may hold a secret. */
function describe({ message }: YAMLError): string {
  const cause = printable(message.replace(/: .*/s, ""));
  return `${cause}. Check the quotes, brackets and indentation up to here.`;
}
