import { basename } from "node:path";
import { checkChoice } from "@headgate/core/internal";
import { Document, visit } from "yaml";
import { byPosition, PolicyError, printable, START } from "../source/mistakes.js";
import { readText } from "../source/read-text.js";
import { Draft, type ImportNote } from "./draft.js";
import { convertKong } from "./kong/convert.js";
import { convertNginx } from "./nginx/convert.js";

export type Gateway = "kong" | "nginx";

export interface ImportedPolicy {
  readonly from: Gateway;
  /** The policy file's text, with the notes as comments. */
  readonly yaml: string;
  /** The same policy as data. */
  readonly policy: Readonly<Record<string, unknown>>;
  readonly notes: readonly ImportNote[];
}

const GATEWAYS = {
  kong: { title: "Kong", convert: convertKong, sought: "rate-limiting plugin" },
  nginx: { title: "NGINX", convert: convertNginx, sought: "limit_req or limit_conn" },
};

/** Converts Kong's or NGINX's limits. Throws a `PolicyError` if the file is wrong or has none. */
export function importPolicy(path: string, { from }: { from?: Gateway } = {}): ImportedPolicy {
  const text = readText(path);
  const gateway = checkChoice(from ?? recognize(path, text), ["kong", "nginx"], ["from"]);
  const { title, convert, sought } = GATEWAYS[gateway];
  const draft = new Draft();
  convert(text, path, draft);
  const notes = draft.notes.toSorted((a, b) => a.file.localeCompare(b.file) || byPosition(a, b));
  if (draft.rules.length === 0) {
    const message = `Read as ${title} configuration, it has no ${sought} that can be carried over.`;
    const dropped = notes.filter(({ kind }) => kind === "dropped");
    throw new PolicyError([{ file: path, ...START, message }, ...dropped]);
  }

  const policy = { ...draft.settings, rate_limits: draft.rules };
  const comments = [
    `Imported from ${title}.`,
    ...notes.map(
      ({ kind, file, line, message }) => `${kind}, ${basename(file)}:${line}: ${message}`,
    ),
  ];
  const head = comments.map((comment) => `# ${printable(comment)}\n`).join("");
  return { from: gateway, yaml: `${head}\n${toYaml(policy)}`, policy, notes };
}

/** A terminal is given invisible characters as escapes, which YAML reads only in double quotes. */
function toYaml(policy: object): string {
  const document = new Document(policy, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, node) {
      const text = String(node.value);
      if (printable(text) !== text) node.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0 });
}

function recognize(path: string, text: string): Gateway {
  if (/\.(ya?ml|json)$/i.test(path)) return "kong";
  return /\.conf$/i.test(path) || /\blimit_(req|conn)/.test(text) ? "nginx" : "kong";
}
