import type { MaybePromise, Outcome } from "@headgate/core";
import { andThen, isPromise } from "@headgate/core/internal";
import { type CallHandler, Catch, type ExceptionFilter, HttpException } from "@nestjs/common";
import type { Observable } from "rxjs";
import type { Call } from "./call.js";
import type { Checks, NestExchange } from "./checks.js";
import type { Platform } from "./platform.js";

export class HttpCall implements Call {
  #hasCheckedLate = false;

  constructor(
    readonly checks: Checks,
    readonly exchange: NestExchange,
    private readonly platform: Platform,
  ) {}

  checkEarly(): MaybePromise<true> {
    return this.#obey(this.checks.http.early.check(this.exchange));
  }

  checkLate(): MaybePromise<true> {
    if (this.#hasCheckedLate || !this.checks.http.needsInterceptor) return true;
    this.#hasCheckedLate = true;
    return this.#obey(this.checks.http.late.check(this.exchange));
  }

  handle(next: CallHandler): Observable<unknown> {
    return next.handle();
  }

  #obey(outcome: MaybePromise<Outcome>): MaybePromise<true> {
    if (isPromise(outcome)) return andThen(outcome, (each) => this.#obey(each));
    if (outcome.action === "pass") return true;
    throw this.#exceptionFor(outcome);
  }

  /** A refusal is no fault, and a flood of them should not pay for stack traces. */
  #exceptionFor(outcome: Outcome): RateLimitException {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    try {
      return new RateLimitException(outcome, () => this.platform.answer(this.exchange, outcome));
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  }
}

/** Leaves Nest's pipeline. It is an `HttpException` so that tracing tools see no crash in it. */
class RateLimitException extends HttpException {
  constructor(
    outcome: Outcome,
    readonly answer: () => void,
  ) {
    const refusal = outcome.action === "refuse" ? outcome : undefined;
    super(refusal?.body ?? "Too Many Requests", refusal?.status ?? 429);
  }

  /** As Nest's own, which would spell out the class's name with a regular expression each time. */
  override initMessage(): void {
    const response = this.getResponse();
    this.message = typeof response === "string" ? response : "Rate Limit Exception";
  }
}

@Catch(RateLimitException)
class RefusalFilter implements ExceptionFilter {
  catch(exception: RateLimitException): void {
    exception.answer();
  }
}

/** Bound last on every route, where it outranks any catch-all filter. */
export const REFUSAL_FILTER: ExceptionFilter = new RefusalFilter();
