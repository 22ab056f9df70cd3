// After a change to the format, run this file with tsx, and then format its output with Biome.
import { writeFileSync } from "node:fs";
import { jsonSchema } from "../src/format/json-schema.js";

writeFileSync(
  new URL("../policy.schema.json", import.meta.url),
  `${JSON.stringify(jsonSchema(), null, 2)}\n`,
);
