/** What stands before the handler. The floor only sets three headers, and refuses if told to. */
export type Guard = "none" | "floor" | "Headgate" | "peer";

export interface AppSetup {
  guard: Guard;
  limit: number;
  isRefused: boolean;
}

export const HOST = "127.0.0.1";
export const GREETING = { hello: "world" };
export const FLOOR_REFUSAL = "Too Many Requests";
export const FLOOR_HEADERS = Object.entries({
  "X-RateLimit-Limit": "1000",
  "X-RateLimit-Remaining": "999",
  "X-RateLimit-Reset": "1700000000",
});
