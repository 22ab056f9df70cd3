export * from "./browser.js";
export { type ThrottleOptions, throttleStream } from "./throttle-stream.js";
