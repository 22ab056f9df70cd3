import type { EventEmitter } from "node:events";
import type { Type } from "@nestjs/common";
import { GATEWAY_SERVER } from "../metadata.js";
import { noRequest, type Transport } from "./transport.js";

const HANDSHAKE = Symbol.for("headgate.nestjs.handshake");
const SERVER_PROPERTY = "headgateServer";
const OPEN = 1;

/** A client of Socket.IO, or of ws. */
interface Client {
  request?: object;
  handshake?: object;
  data?: object;
  disconnected?: boolean;
  readyState?: number;
  [HANDSHAKE]?: object;
}

export const WEBSOCKET: Transport = {
  senderOf(args) {
    const client = args[0] as Client;
    const request = client[HANDSHAKE] ?? client.request ?? noRequest();
    return {
      request,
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

function keep(client: Client, handshake: object | undefined): void {
  client[HANDSHAKE] = handshake;
}
