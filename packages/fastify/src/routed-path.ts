/** A parameter's regular expression, which may hold two further levels of groups. */
const EXPRESSION = String.raw`\((?:\\.|[^\\()]|\((?:\\.|[^\\()]|\([^()]*\))*\))*\)`;
/** An escaped colon, a wildcard, or a parameter. */
const PLACEHOLDER = new RegExp(String.raw`::|\*|:([^/(.?-]+)(?:${EXPRESSION})?\??`, "g");
const DELIMITER = /[%/?#;\\]/g;

/** The path that the router matched, whichever way the client spelled it. */
export function fillPattern(pattern: string, params: unknown): string {
  const values = (params ?? {}) as Record<string, unknown>;
  return pattern.replace(PLACEHOLDER, (placeholder, name = "*") => {
    if (placeholder === "::") return ":";
    const text = String(values[name] ?? "").replace(DELIMITER, encodeURIComponent);
    return name === "*" ? text.replaceAll("%2F", "/") : text;
  });
}
