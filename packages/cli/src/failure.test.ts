import { createRequire } from "node:module";
import { describe, expect, it } from "vitest";
import { withPackages } from "./failure.js";

describe("withPackages", () => {
  const load = () => createRequire(`${process.cwd()}/`)("an-absent-package");

  it("names the install line of a missing package", async () => {
    await expect(withPackages(["an-absent-package"], load)).rejects.toMatchObject({
      exitCode: 4,
      message: expect.stringContaining("npm install an-absent-package"),
    });
  });

  it("does not blame a package for another's absence", async () => {
    await expect(withPackages(["ioredis"], load)).rejects.toThrow("Cannot find module");
  });
});
