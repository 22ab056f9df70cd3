const START = Date.UTC(2025, 0, 6);
const LINES_PER_SECOND = 120;
const LINES_PER_CLIENT = 10;
const AGENT =
  "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36";

export type Format = "combined" | "json";

/**
 * A seeded log, in pieces. There is an address for every ten lines, a few of them very busy. A
 * fifth of the requests have a user, hardly a path repeats, and lines are up to 30 s out of order.
 */
export function* traffic(lines: number, format: Format): Generator<string> {
  let seed = 1;
  const random = (): number => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  };
  let piece = "";
  for (let line = 0; line < lines; line++) {
    const client = Math.floor(random() * (random() < 0.1 ? 5 : lines / LINES_PER_CLIENT));
    const address = `11.${client >> 16}.${(client >> 8) & 255}.${client & 255}`;
    const user = client % 5 === 0 ? `user${client}` : "-";
    const time = new Date(START + (line / LINES_PER_SECOND + 30 * random()) * 1000);
    const [method, path] =
      random() < 0.02 ? ["POST", "/api/export"] : ["GET", `/api/items/${line}?page=${line % 7}`];
    const status = random() < 0.05 ? 404 : 200;
    if (format === "json") {
      const fields = { time, remote_addr: address, remote_user: user, method, uri: path, status };
      piece += `${JSON.stringify({ ...fields, bytes: 5120, http_user_agent: AGENT })}\n`;
    } else {
      const [, day, month, year, clock] = time.toUTCString().split(" ");
      const stamp = `${day}/${month}/${year}:${clock} +0000`;
      piece += `${address} - ${user} [${stamp}] "${method} ${path} HTTP/1.1" ${status} 5120 "-" "${AGENT}"\n`;
    }
    if (line % 1000 !== 999) continue;
    yield piece;
    piece = "";
  }
  yield piece;
}
