import { expect, it } from "vitest";
import { fillPattern } from "./routed-path.js";

it.each([
  ["/login", {}, "/login"],
  ["/u/:id/posts", { id: "ann" }, "/u/ann/posts"],
  ["/u/:id", { id: "a/b?%" }, "/u/a%2Fb%3F%25"],
  ["/u/:id", { id: 7 }, "/u/7"],
  ["/u/:id?", {}, "/u/"],
  ["/files/*", { "*": "a/b%2F" }, "/files/a/b%252F"],
  ["/near/:lat-:lng", { lat: "1", lng: "2" }, "/near/1-2"],
  ["/:file(^(a|b)\\d*$).png", { file: "a1" }, "/a1.png"],
  ["/at/:hour(^\\d{2})h:minute(^\\d{2})m", { hour: "08", minute: "24" }, "/at/08h24m"],
  ["/:id(^(?:a|b)?(c)?$)/x", { id: "ac" }, "/ac/x"],
  ["/jobs::run", {}, "/jobs:run"],
])("fills %s with %j", (pattern, params, path) => {
  expect(fillPattern(pattern, params)).toBe(path);
});
