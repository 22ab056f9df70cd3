import { once } from "node:events";
import { type AddressInfo, isIPv6, type Server, type Socket } from "node:net";

export interface Listener {
  /** Host and port. */
  readonly address: string;
  /** Stops listening, and resolves once every check has its answer. */
  drain(): Promise<void>;
  /** Drops the checks that are left. */
  abort(): void;
}

/** A proxy keeps spare connections. One that is silent this long into a drain is such a spare. */
const SILENCE_MS = 1000;

/**
 * Keeps hold of the sockets, because neither Node's HTTP server nor gRPC's can end them all.
 * `onDrain` tells the peers to send no more.
 */
export async function listen(
  server: Server,
  host: string,
  port: number,
  onDrain: () => void,
): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  const dropSpares = (): void => {
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  };

  await once(server.listen(port, host), "listening");
  const bound = server.address() as AddressInfo;
  return {
    address: `${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async drain(): Promise<void> {
      onDrain();
      const timer = setTimeout(dropSpares, SILENCE_MS);
      await once(server.close(), "close");
      clearTimeout(timer);
    },
    abort(): void {
      for (const socket of sockets) socket.destroy();
    },
  };
}
