import type { FastifyInstance, FastifyRequest } from "fastify";

const FORGED = "203.0.113.1";
const STRANGER = "203.0.113.2";
/** A chain of public addresses, longer than any sensible proxy setting follows. */
const FORGED_REQUEST = {
  headers: { "x-forwarded-for": [FORGED, ...Array(32).fill(STRANGER)].join() },
  socket: { remoteAddress: STRANGER },
};

const answers = new WeakMap<FastifyInstance, boolean>();

/** Fastify keeps `trustProxy` to itself, so this asks its `ip` getter about a forged request. */
export function trustsEveryHop(request: FastifyRequest): boolean {
  let answer = answers.get(request.server);
  if (answer === undefined) {
    answer = Object.create(request, { raw: { value: FORGED_REQUEST } }).ip === FORGED;
    answers.set(request.server, answer);
  }
  return answer;
}
