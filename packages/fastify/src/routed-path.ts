/** An escaped colon, a wildcard, or a parameter with any regular expression and optional mark. */
const PLACEHOLDER = /::|\*|:([^/(.?-]+)(?:\(.*?\)(?=$|[/.?-]|\w*:\w))?\??/g;
const DELIMITER = /[%/?#;\\]/g;

/** The path that the router matched, whichever way the client spelled it. */
export function fillPattern(pattern: string, params: unknown): string {
  const values = (params ?? {}) as Record<string, unknown>;
  const spell = (value: unknown): string => String(value).replace(DELIMITER, encodeURIComponent);
  return pattern.replace(PLACEHOLDER, (placeholder, name: string) => {
    if (placeholder === "::") return ":";
    if (placeholder === "*") return spell(values["*"] ?? "").replaceAll("%2F", "/");
    return spell(values[name] ?? "");
  });
}
