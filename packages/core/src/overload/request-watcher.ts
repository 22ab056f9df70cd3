/** Learns from the requests that reach the app. */
export interface RequestWatcher {
  started(): void;
  /** `status` is undefined if the client gave up. */
  finished(latency: number, status: number | undefined): void;
  /** The request has ended, but says nothing about the app's health. */
  dismissed(): void;
}
