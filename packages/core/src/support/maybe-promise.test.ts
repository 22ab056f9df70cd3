import { expect, it, vi } from "vitest";
import { andThen, inBackground, mapInTurn } from "./maybe-promise.js";

const fail = () => {
  throw new Error("failed");
};

it("stays synchronous until it meets a promise", async () => {
  expect(andThen(1, String)).toBe("1");
  expect(mapInTurn([1, 2], String)).toEqual(["1", "2"]);
  await expect(andThen(Promise.resolve(1), String)).resolves.toBe("1");
  const mixed = mapInTurn([1, 2, 3], (n) => (n === 2 ? Promise.resolve(-n) : n));
  await expect(mixed).resolves.toEqual([1, -2, 3]);
});

it("leaves out what maps to undefined, at once or later", async () => {
  expect(mapInTurn([1, 2, 3], (n) => (n === 2 ? undefined : n))).toEqual([1, 3]);
  const items = [undefined, 0, Promise.resolve(undefined), 1, undefined];
  await expect(mapInTurn(items, (item) => item)).resolves.toEqual([0, 1]);
});

it("starts no later item once one has failed", async () => {
  const map = vi.fn(async () => fail());
  await expect(mapInTurn([1, 2], map)).rejects.toThrow("failed");
  expect(map).toHaveBeenCalledOnce();
});

it("reports background work that throws or rejects", async () => {
  const onError = vi.fn();
  inBackground(fail, onError);
  inBackground(async () => fail(), onError);
  inBackground(async () => {}, onError);
  await vi.waitFor(() => expect(onError).toHaveBeenCalledTimes(2));
});
