import type { Redis } from "ioredis";

const LONGEST_RECONNECT_DELAY = 500;
const SHORTEST_SOCKET_TIMEOUT = 5000;

/** Connects to a URL. ioredis is loaded only here, so that its absence can be explained. */
export async function openClient(url: string, timeout: number): Promise<Redis> {
  const ioredis = await import("ioredis").catch((cause: unknown) => {
    const message = "headgate: redisStore({ url }) needs ioredis. Run: npm install ioredis";
    throw new Error(message, { cause });
  });
  // The default export is the one that every version has, though its type says otherwise.
  const client = new (ioredis.default as unknown as typeof Redis)(url, {
    retryStrategy: (attempt) => Math.min(attempt * 50, LONGEST_RECONNECT_DELAY),
    // After a failover behind one host name, the old master is silent or has become a replica.
    socketTimeout: Math.max(SHORTEST_SOCKET_TIMEOUT, 2 * timeout),
    reconnectOnError: (error) => error.message.includes("READONLY"),
    // The store disconnects only when nothing is left to wait for.
    disconnectTimeout: 0,
  });
  // The store reports errors. Without a listener, ioredis would print those that follow `close`.
  return client.on("error", () => {});
}
