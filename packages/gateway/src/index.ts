export { type Gateway, startGateway } from "./gateway.js";
export type { GatewayOptions, TokenOptions } from "./options.js";
