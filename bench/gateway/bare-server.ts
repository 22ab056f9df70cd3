// The most that a Node.js server could do in the gateway's place: the same headers, no decision.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const server = createServer({ keepAliveTimeout: 130_000 }, (_request, response) => {
  response.writeHead(200, {
    "X-RateLimit-Limit": "1000000000",
    "X-RateLimit-Remaining": "999999999",
    "X-RateLimit-Reset": "1700000000",
    "Content-Length": "0",
  });
  response.end();
}).listen(0, "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
