import { z } from "zod";
import { policySchema } from "./policy-schema.js";
import { shortForms } from "./values.js";

/** What policy.schema.json holds. Draft 7 is the newest that every YAML editor reads. */
export function jsonSchema(): object {
  return {
    $schema: "http://json-schema.org/draft-07/schema#",
    title: "Headgate policy",
    ...convert(policySchema),
    required: ["rate_limits"],
    patternProperties: { "^x-": { description: "Ignored. A place for YAML anchors." } },
  };
}

function convert(schema: z.ZodType): object {
  const { $schema: _draft, ...converted } = z.toJSONSchema(schema, {
    target: "draft-7",
    io: "input",
    override({ zodSchema, jsonSchema: node }) {
      const form = shortForms.get(zodSchema)?.form;
      if (form === undefined) return;
      for (const name of Object.keys(node)) if (name !== "description") delete node[name];
      Object.assign(node, convert(form as z.ZodType));
    },
  });
  return converted;
}
