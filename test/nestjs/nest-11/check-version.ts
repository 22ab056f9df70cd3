import manifest from "@nestjs/core/package.json";
import { expect } from "vitest";

expect(manifest.version).toMatch(/^11\./);
