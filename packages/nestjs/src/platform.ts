import type { IncomingMessage } from "node:http";
import type { Outcome } from "@headgate/core";
import { bodyText } from "@headgate/core/internal";
import { ExpressExchange } from "@headgate/express";
import { FastifyExchange } from "@headgate/fastify";
import type { AbstractHttpAdapter } from "@nestjs/core";
import type { Express, Request, Response } from "express";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { NestExchange } from "./checks.js";
import type { RateLimitContext } from "./options.js";

/** The differences between platform-express and platform-fastify. */
export interface Platform {
  exchangeOf(request: object, response: object, context: RateLimitContext): NestExchange;
  /** Reads a request as the platform would, even a handshake that it never saw. Never written to. */
  read(request: object, context: RateLimitContext): NestExchange;
  answer(exchange: NestExchange, outcome: Outcome): void;
}

const BODY_HEADERS = ["content-disposition", "content-encoding", "content-length"];
const JSON_TYPE = "application/json; charset=utf-8";

type FastifyRequestClass = new (id: string, params: object, raw: object) => FastifyRequest;

export function platformOf(adapter: AbstractHttpAdapter): Platform {
  return adapter.getType() === "fastify"
    ? fastify(adapter.getInstance())
    : express(adapter.getInstance());
}

function express(app: Express): Platform {
  const exchangeOf: Platform["exchangeOf"] = (request, response, context) =>
    new ExpressExchange(request as Request, response as Response, context);
  return {
    exchangeOf,
    read(request, context) {
      if ("app" in request) return readOnly(exchangeOf(request, {}, context));
      const { headers, socket, method, url = "/" } = request as IncomingMessage;
      const fields = { headers, socket, method, url, originalUrl: url, baseUrl: "" };
      return readOnly(exchangeOf(Object.assign(Object.create(app.request), fields), {}, context));
    },
    answer(exchange, outcome) {
      if ("body" in outcome) asJson<Response>(exchange).end(bodyText(outcome));
    },
  };
}

function fastify(app: Record<symbol, unknown>): Platform {
  const exchangeOf: Platform["exchangeOf"] = (request, reply, context) =>
    new FastifyExchange(request as FastifyRequest, reply as FastifyReply, context);
  // Fastify keeps its proxy setting in its request class alone, and that class under a symbol.
  const wrap = (raw: object): FastifyRequest => {
    const key = Object.getOwnPropertySymbols(app).find(
      (each) => each.description === "fastify.Request",
    );
    const request = new (app[key as symbol] as FastifyRequestClass)("", {}, raw);
    return Object.defineProperties(request, {
      server: { value: app },
      routeOptions: { value: {} },
    });
  };
  return {
    exchangeOf,
    read: (request, context) =>
      readOnly(exchangeOf("raw" in request ? request : wrap(request), {}, context)),
    answer(exchange, outcome) {
      if ("body" in outcome) asJson<FastifyReply>(exchange).send(bodyText(outcome));
    },
  };
}

/** Without a response there is no end to hear of. */
function readOnly(exchange: NestExchange): NestExchange {
  exchange.onClose = () => {};
  return exchange;
}

/** Nest applies a handler's `@Header` before the late rules, and those describe another body. */
function asJson<Res extends Response | FastifyReply>(exchange: NestExchange): Res {
  const response = exchange.response as Res;
  // One call: each costs more on Express, whose every response has a shape of its own.
  const headers: Record<string, unknown> = response.getHeaders();
  for (const name of BODY_HEADERS) if (name in headers) response.removeHeader(name);
  if ("cache-control" in headers) exchange.setHeader("Cache-Control", "no-store");
  if (headers["content-type"] !== JSON_TYPE) exchange.setHeader("Content-Type", JSON_TYPE);
  return response;
}
