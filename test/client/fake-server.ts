import { createFetch, type FetchOptions } from "headgate/client";
import { afterEach, beforeEach, vi } from "vitest";

export const URL_A = "http://a.test/";
export const START = 1_700_000_000_000;
export const elapsed = () => Date.now() - START;

export function useFakeClock() {
  beforeEach(() => void vi.useFakeTimers({ now: START }));
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
}

export const answer = (status: number, headers = {}) => new Response("body", { status, headers });

/** A polite fetch whose requests go to `serve`, and the time at which each left. */
export function clientOf(serve, options: FetchOptions = {}) {
  const sent: number[] = [];
  const fetch = async (request: Request) => {
    sent.push(elapsed());
    return serve(request);
  };
  return { sent, fetch: createFetch({ ...options, fetch }) };
}

/** Gives these answers in turn, throwing the errors among them, and then 200s. */
export const inTurn =
  (...answers) =>
  () => {
    const next = answers.shift() ?? answer(200);
    if (next instanceof Error) throw next;
    return next;
  };

/** Runs the clock until all calls have ended, and gives each one's status or error. */
export async function outcomes(...calls: Promise<Response>[]) {
  const describe = (error) => (typeof error.code === "string" ? error.code : String(error));
  const all = Promise.all(calls.map((call) => call.then(({ status }) => status, describe)));
  await vi.runAllTimersAsync();
  return all;
}

export const many = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));
