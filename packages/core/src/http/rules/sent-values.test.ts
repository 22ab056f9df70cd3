import { expect, it } from "vitest";
import { UNCLEAR } from "./key-value.js";
import { readCookie, readQuery } from "./sent-values.js";

it.each([
  ["/?k=a&k=a", "a"],
  ["/?[k]=a", "a"],
  ["/?k%5B%5D=a", "a"],
  ["/?k=a&[k]=b", UNCLEAR],
  ["/?kk=a&k=", undefined],
])("reads the query key of %s", (target, key) => {
  expect(readQuery(target, "k")).toBe(key);
});

it.each([
  ["x=1; sid=k", "k"],
  ['sid="k"', "k"],
  ['sid="kx', "k"],
  ["sid =x; sid=k", UNCLEAR],
  ["xsid=k; y=sid", undefined],
  [undefined, undefined],
])("reads the cookie key of %s", (header, key) => {
  expect(readCookie(header, "sid")).toBe(key);
});
