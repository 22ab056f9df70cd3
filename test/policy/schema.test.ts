import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, it } from "vitest";
import { parse } from "yaml";
import shipped from "../../packages/policy/policy.schema.json" with { type: "json" };
import { jsonSchema } from "../../packages/policy/src/format/json-schema.js";
import { example, oneRule } from "./support.js";

const validate = new Ajv({ allowUnionTypes: true }).compile(shipped);

it("is current (packages/policy/scripts/write-schema.ts renews it)", () => {
  expect(shipped).toEqual(jsonSchema());
});

it.each(["api.yaml", "overload.yaml", "redis.json"])("accepts %s", (name) => {
  validate(parse(readFileSync(example(name), "utf8")));
  expect(validate.errors).toBeNull();
});

it.each(["limt: 5", "limit: -1", "window: 60", "scope: planet", "overrides: { a: many }"])(
  "marks %s",
  (fields) => expect(validate(parse(oneRule(fields)))).toBe(false),
);
