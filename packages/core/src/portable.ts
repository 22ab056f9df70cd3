// The part of core that imports nothing from Node, for code that also runs in a browser.
export { WaitError } from "./limiter/wait-error.js";
export { checkFunction, checkOptionNames, checkWholeNumber } from "./options/checks.js";
export { type Duration, parseDuration, parsePeriod } from "./options/duration.js";
export { OptionError, type OptionPath } from "./options/option-error.js";
export { onAbort } from "./support/abort.js";
export { startTimer } from "./support/timer.js";
