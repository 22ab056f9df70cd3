import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { BadCheck, untrustedProxy } from "../bad-check.js";
import type { Terms } from "../policy/terms.js";
import { ProxiedRequest, type RequestLine } from "../proxied-request.js";

// Node joins the values of a repeated header with ", ", which none of these lets through.
const METHOD = /^[\w!#$%&'*+.^`|~-]+$/;
const TARGET = /^(?:\/|https?:\/\/|\*$)[^ \t]*$/i;
const PLAIN_TARGET = /^\/[!-~]*$/;
const RAW_BYTE = /[\x80-\xff]/g;

/** The request that a forward-auth check describes. Throws a `BadCheck` if it describes none. */
export class ForwardedRequest extends ProxiedRequest {
  readonly #headers: IncomingHttpHeaders;
  readonly #reply: ServerResponse;

  constructor(check: IncomingMessage, reply: ServerResponse, terms: Terms) {
    if (!terms.trustsSocket(check.socket)) throw untrustedProxy(check.socket.remoteAddress);
    super(readLine(check.headers));
    this.#headers = check.headers;
    this.#reply = reply;
    for (const name of terms.keyHeaders) checkSingle(check, name);
  }

  header(name: string): string | undefined {
    // The check's own Host may name the gateway.
    const value = (name === "host" && this.#headers["x-forwarded-host"]) || this.#headers[name];
    return typeof value === "string" ? value : undefined;
  }

  hits(): number {
    return 1;
  }

  isClosed(): boolean {
    return this.#reply.destroyed;
  }

  onClose(listener: (status: undefined) => void): void {
    if (this.isClosed()) listener(undefined);
    else this.#reply.once("close", listener);
  }
}

function readLine(headers: IncomingHttpHeaders): RequestLine {
  const target = readTarget(headers["x-forwarded-uri"]);
  const method = readMethod(headers["x-forwarded-method"]);
  const forwardedFor = headers["x-forwarded-for"];
  if (typeof forwardedFor !== "string" || forwardedFor === "") throw lacks("For", "address");
  return { method, target, forwardedFor };
}

function readMethod(text: unknown): string {
  if (text === "GET" || text === "POST") return text;
  if (typeof text === "string" && METHOD.test(text)) return text.toUpperCase();
  throw lacks("Method", "method");
}

function readTarget(text: unknown): string {
  if (typeof text === "string" && PLAIN_TARGET.test(text)) return text;
  if (typeof text === "string" && TARGET.test(text)) return text.replace(RAW_BYTE, escapeByte);
  throw lacks("Uri", "path and query");
}

/** NGINX lets unescaped UTF-8 through, and an app behind it may route by that. */
function escapeByte(byte: string): string {
  return `%${byte.charCodeAt(0).toString(16)}`;
}

function lacks(suffix: string, what: string): BadCheck {
  return new BadCheck("MALFORMED_CHECK", `X-Forwarded-${suffix} must give the client's ${what}.`);
}

/**
 * Apps differ on which of several they read, and CGI, PHP and WSGI take `X_Key` for `X-Key`. Either
 * way a client could show us one key and the app another.
 */
function checkSingle(check: IncomingMessage, name: string): void {
  const spellings = Object.keys(check.headers).filter(
    (sent) => sent.length === name.length && withDashes(sent) === withDashes(name),
  );
  if (spellings.length === 0) return;
  if (spellings.length === 1 && check.headersDistinct[name]?.length === 1) return;
  throw new BadCheck("REPEATED_HEADER", `Send the ${name} header only once, and by that name.`);
}

function withDashes(name: string): string {
  return name.replaceAll("_", "-");
}
