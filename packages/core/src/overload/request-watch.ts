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

/** Times a request from now to its end, leaving out the limiter's own answers and delays. */
export function watchRequest(exchange: AnyExchange, watcher: RequestWatcher): void {
  const start = performance.now();
  const delayAtStart = totalDelay(exchange);
  watcher.started();
  exchange.onClose((status) => {
    const isEndless = exchange.responseHeader("content-type")?.startsWith("text/event-stream");
    if (isEndless || chargesSoFar(exchange).some(stopsCall)) return watcher.dismissed();
    const laterDelay = totalDelay(exchange) - delayAtStart;
    watcher.finished(Math.max(0, performance.now() - start - laterDelay), status);
  });
}

function totalDelay(exchange: AnyExchange): number {
  return chargesSoFar(exchange).reduce(
    (sum, each) => sum + (each.rule.shadow ? 0 : each.delayMs),
    0,
  );
}
