import type { EventEmitter } from "node:events";
import type { Type } from "@nestjs/common";
import { GATEWAY_SERVER } from "../metadata.js";
import { noRequest, type Transport } from "./transport.js";

const HANDSHAKE = Symbol.for("headgate.nestjs.handshake");
const PATH = Symbol.for("headgate.nestjs.path");
const SERVER_PROPERTY = "headgateServer";
const OPEN = 1;

/** A client of Socket.IO, or of ws. */
interface Client {
  request?: object | null;
  handshake?: { headers: object; url?: string; address: string };
  nsp?: { server: { path(): string } };
  data?: object;
  disconnected?: boolean;
  readyState?: number;
  [HANDSHAKE]?: object;
  [PATH]?: string;
}

/** A server of ws. Nest sets `path` on those that share a port. */
interface Server {
  path?: string;
  options?: { port?: number | null; path?: string | null };
}

export const WEBSOCKET: Transport = {
  senderOf(args) {
    const client = args[0] as Client;
    const request = client[HANDSHAKE] ?? client.request ?? rebuildRequest(client);
    return {
      request,
      path: client.nsp ? `${client.nsp.server.path()}/` : client[PATH],
      userHolders: [client.data, client, client.handshake, request],
      decisionHolder: client,
      isGone: () => client.disconnected ?? (client.readyState ?? OPEN) !== OPEN,
    };
  },
  async refuse(error) {
    const { WsException } = await import("@nestjs/websockets");
    throw new WsException({ status: "error", ...error });
  },
  // Nest shows a client a WsException, and calls anything else an internal server error.
  statusOf: (error) => (error instanceof Error && "getError" in error ? 400 : 500),
};

/** An app may drop Socket.IO's request to save memory. The address outlives it. */
function rebuildRequest({ handshake }: Client): object {
  if (handshake === undefined) return noRequest();
  const { headers, url = "/", address } = handshake;
  return { ...noRequest(), url, headers, socket: { remoteAddress: address } };
}

/**
 * A client of ws forgets its handshake, and with it the headers that name who is behind a proxy.
 * This gives the gateway one more `@WebSocketServer()` property, to hear of each connection.
 */
export function keepHandshakes({ prototype }: Type): void {
  Reflect.defineMetadata(GATEWAY_SERVER, true, prototype, SERVER_PROPERTY);
  Object.defineProperty(prototype, SERVER_PROPERTY, {
    enumerable: true,
    configurable: true,
    set(server: EventEmitter): void {
      if (!server.listeners("connection").includes(keep)) server.on("connection", keep);
    },
  });
}

function keep(this: Server, client: Client, handshake: object | undefined): void {
  if (handshake === undefined) return;
  const { path, options } = this;
  client[HANDSHAKE] = handshake;
  client[PATH] = path ?? (options?.port ? (options.path ?? "/") : undefined);
}
