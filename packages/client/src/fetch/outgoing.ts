import type { Settings } from "./settings.js";

const IDEMPOTENT_METHODS = new Set(["GET", "HEAD", "OPTIONS", "PUT", "DELETE", "QUERY"]);

/** A request as it was at the time of the call, ready to be sent more than once. */
export class Outgoing {
  readonly request: Request;
  readonly signal: AbortSignal | undefined;
  /** False for a stream body. */
  readonly canResend: boolean;
  readonly #init: RequestInit;

  constructor(input: string | URL | Request, init: RequestInit | undefined) {
    // A Request may stand in for the options, and spreading one copies nothing.
    if (init instanceof Request)
      [input, init] = [new Request(input, init), { signal: init.signal }];
    const given = input instanceof Request ? input : undefined;
    const kept = { referrer: given?.referrer, referrerPolicy: given?.referrerPolicy, ...init };
    this.signal = (init?.signal === undefined ? given?.signal : init.signal) ?? undefined;
    // The signal goes straight to each attempt. Node loses one that passes through a clone.
    this.request = new Request(input, { ...kept, signal: null });
    this.canResend = !hasStreamBody(this.request);
    // The rest may hold what a Request does not keep, such as Node's dispatcher.
    this.#init = { ...kept, body: undefined, headers: undefined, signal: this.signal };
  }

  /** Whether it does no harm if the server acts on it twice. */
  get isIdempotent(): boolean {
    const { method, headers } = this.request;
    return IDEMPOTENT_METHODS.has(method) || Boolean(headers.get("idempotency-key"));
  }

  send(fetch: Settings["fetch"]): Promise<Response> {
    return fetch(this.canResend ? this.request.clone() : this.request, this.#init);
  }
}

/** Every body shows as a stream, but the Fetch standard bars only true ones from "no-cors". */
function hasStreamBody(request: Request): boolean {
  if (!request.body) return false;
  const copy = request.clone();
  const init = { method: "POST", mode: "no-cors", cache: "default" } as const;
  try {
    discardBody(new Request(copy, init));
    return false;
  } catch {
    discardBody(copy);
    return true;
  }
}

/** Frees what an unread body holds: a response's connection, or a copy's buffer. */
export function discardBody(message: Request | Response | undefined): void {
  message?.body?.cancel().catch(() => {});
}
