// Each app here runs as: node APP.mjs import|require ADAPTER
import { createRequire } from "node:module";

const [loader, specifier] = process.argv.slice(2);

export const adapter =
  loader === "require" ? createRequire(import.meta.url)(specifier) : await import(specifier);

export const options = { limit: 2, window: "1h" };

export const HOST = "127.0.0.1";

export function announce(server) {
  console.log(`http://${HOST}:${server.address().port}/`);
}
