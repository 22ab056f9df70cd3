const WINDOW = 'Use window, with a unit: window: "1m".';
const KEY = 'Use key, such as key: "user" or a function of the request.';
const STORE = "Use store: redisStore({ client }), from headgate/redis.";
const ON_REFUSED = "Use onRefused(request, response, decision), or message for the text alone.";
const OUTAGE = "Use the whenDown option of redisStore.";
const HEADERS = 'Use headers, such as headers: ["x-ratelimit", "ietf-draft-10"], or false.';
const NAME = "Use name on the rule, or prefix on redisStore.";
const BLOCK = 'Use blockFor, with a unit: blockFor: "1h".';

/** What other limiters call our options, and what to write here. */
export const FOREIGN_NAMES: ReadonlyMap<string, string> = new Map(
  Object.entries({
    max: "Use limit.",
    points: "Use limit.",
    burst: "Use capacity.",
    throttlers: "Use rules.",
    windowMs: WINDOW,
    timeWindow: WINDOW,
    ttl: WINDOW,
    duration: WINDOW,
    keyGenerator: KEY,
    getTracker: KEY,
    generateKey: KEY,
    id: KEY,
    redis: STORE,
    storeClient: STORE,
    storage: STORE,
    driver: STORE,
    db: STORE,
    handler: ON_REFUSED,
    errorResponseBuilder: ON_REFUSED,
    statusCode: ON_REFUSED,
    errorMessage: "Use message.",
    skipOnError: OUTAGE,
    passOnStoreError: OUTAGE,
    insuranceLimiter: OUTAGE,
    standardHeaders: HEADERS,
    legacyHeaders: HEADERS,
    enableDraftSpec: HEADERS,
    disableHeader: HEADERS,
    keyPrefix: NAME,
    nameSpace: NAME,
    namespace: NAME,
    blockDuration: BLOCK,
    ban: BLOCK,
    skipIf: "Use skip.",
    whitelist: "Use allowList for addresses, or skip for a function.",
    skipSuccessfulRequests: 'Use count: "failures".',
    skipFailedRequests: 'Use count: "successes".',
    execEvenly: 'Use algorithm: "leaky-bucket".',
    hook: 'Use phase: "early" or "late".',
  }),
);
