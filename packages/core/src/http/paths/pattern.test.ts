import fc from "fast-check";
import { expect, it } from "vitest";
import { parsePatterns } from "./pattern.js";

const parse = (text: string) => parsePatterns(text, ["match"])[0];

it.each([
  ["/search", { method: undefined, segments: ["search"], isPrefix: false }],
  [" get  /users/:id ", { method: "GET", segments: ["users", undefined], isPrefix: false }],
  ["POST:/admin/*", { method: "POST", segments: ["admin"], isPrefix: true }],
])("reads %j", (text, pattern) => {
  expect(parse(text)).toMatchObject(pattern);
});

it.each([
  "",
  "search",
  "FETCH /a",
  "/a b",
  "/a?x=1",
  "/*/a",
  "/a*",
  "/:id(\\d+)",
  "/{id}",
  "/a.:ext",
])("refuses %j, which it would not match as meant", (text) =>
  expect(() => parse(text)).toThrow(/match/),
);

it("takes any text, or refuses it as a wrong option", () => {
  const unit = fc.constantFrom(..."/:* %?.a\n", "GET", "__proto__");
  const property = fc.property(fc.string({ unit }), (text) => {
    let path: string;
    try {
      path = parse(text).path;
    } catch (error) {
      expect((error as Error).message).toMatch(/match/);
      return;
    }
    expect(text).toContain(path);
  });
  fc.assert(property, { seed: 20_300_104, numRuns: 3000 });
});
