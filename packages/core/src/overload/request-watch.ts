import type { AnyExchange } from "../http/exchange.js";
import { chargesSoFar } from "../http/visit.js";
import { stopsCall } from "../store/charge.js";

/** Learns from the requests that reach the app. */
export interface RequestWatcher {
  started(): void;
  /** `status` is undefined if the client gave up. */
  finished(latency: number, status: number | undefined): void;
  /** The request has ended, but says nothing about the app's health. */
  dismissed(): void;
}

/**
 * Times the app's work on a request: from when it has arrived whole until the response starts. If
 * the rest counted, one client could lower everyone's limit by sending or reading slowly.
 */
export function watchRequest(exchange: AnyExchange, watcher: RequestWatcher): void {
  let state: "uploading" | "working" | "over" = "uploading";
  let start = 0;
  // The limiter's own delays do not move this clock.
  const now = (): number => performance.now() - totalDelay(exchange);

  const begin = (): void => {
    if (state !== "uploading") return;
    state = "working";
    start = now();
    watcher.started();
  };
  const stall = (): void => {
    if (state !== "working") return;
    state = "uploading";
    watcher.dismissed();
  };
  const end = (status: number | undefined): void => {
    const wasWorking = state === "working";
    state = "over";
    if (!wasWorking) return;
    const isEndless = exchange.responseHeader("content-type")?.startsWith("text/event-stream");
    if (isEndless || chargesSoFar(exchange).some(stopsCall)) watcher.dismissed();
    else watcher.finished(Math.max(0, now() - start), status);
  };

  begin();
  exchange.onSlowUpload?.(stall, begin);
  exchange.onResponseHead?.(end);
  exchange.onClose(end);
}

function totalDelay(exchange: AnyExchange): number {
  return chargesSoFar(exchange).reduce(
    (sum, each) => sum + (each.rule.shadow ? 0 : each.delayMs),
    0,
  );
}
