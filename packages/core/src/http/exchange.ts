import type { RateLimitInfo } from "./visit.js";

/**
 * One request and its response, as core sees them. An adapter makes one for each request; on
 * Node's own HTTP server it extends `NodeExchange`.
 */
export interface Exchange<Req = unknown, Res = unknown, Ctx = undefined> {
  /** What the user's functions get first. */
  readonly request: Req;
  /** What `onRefused` gets to write to. If it is undefined, `onRefused` is not called. */
  readonly response: Res;
  /** What the user's functions get last. */
  readonly context: Ctx;
  /** The same object whenever any limiter sees this request. Core keeps its charges on it. */
  readonly carrier: object;

  /** In upper case. */
  method(): string;
  /** The request target as the client sent it: the full path, with any query. */
  target(): string;
  /** The full path as the router reads it, where that can differ from the target. */
  routedPath(): string | undefined;
  /** The route's pattern, such as `/users/:id`. Never text from the client. */
  routePattern(): string | undefined;
  /** `name` is in lower case. */
  header(name: string): string | undefined;
  /** The claims that the app's authentication has left on the request. */
  user(): unknown;

  /** The other end of the socket. */
  peerAddress(): string | undefined;
  /** The client's address under the framework's own proxy setting. */
  frameworkAddress(): string | undefined;
  /** Whether that setting believes the whole forwarded chain. */
  trustsEveryHop(): boolean;
  /** `X-Forwarded-For`, or the header that the framework is set to read in its place. */
  forwardedFor(): string | undefined;

  responseHeader(name: string): string | undefined;
  setHeader(name: string, value: string): void;
  setStatus(status: number): void;
  /** Keeps caches from storing the response, whatever headers the handler sets afterwards. */
  forbidCaching?(): void;
  /** Puts the decision where handlers look for it. */
  publish(info: RateLimitInfo): void;

  /** Whether the response has ended or the client has gone. */
  isClosed(): boolean;
  /**
   * Calls back once: with the status when the response is complete, or without one if the client
   * hangs up first. If that has already happened, calls back at once.
   */
  onClose(listener: (status: number | undefined) => void): void;
  /** Calls back when the response starts. With it, adaptive rules leave out a slow download. */
  onResponseHead?(listener: (status: number) => void): void;
  /** If the request's body is still on its way, calls back now or soon, and when it has come. */
  onSlowUpload?(stalled: () => void, arrived: () => void): void;
}

export type AnyExchange = Exchange<unknown, unknown, unknown>;
