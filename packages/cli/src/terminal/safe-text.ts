/** What moves the cursor, starts an escape sequence, reorders text or cannot be seen. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Text from a file or a log, with each unprintable character spelled out as in JSON. */
export function safeText(text: string): string {
  return text.replace(UNPRINTABLE, (character) =>
    character
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
}

/** The same, but line breaks stay. */
export function safeLines(text: string): string {
  return text.split("\n").map(safeText).join("\n");
}
