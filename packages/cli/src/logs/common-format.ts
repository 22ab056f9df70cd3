import {
  FORWARDED_FOR,
  type LineParser,
  splitRequestLine,
  statusOf,
  USER,
  USER_AGENT,
} from "./entry.js";
import { parseLogTime } from "./log-time.js";

const QUOTED = String.raw`"([^"\\]*(?:\\.[^"\\]*)*)"`;
/** Client, identity and user; time; request; status; size; then the combined format's fields. */
const LINE = new RegExp(
  String.raw`^(?:(\S+) \S+ (\S+)|(.{1,500}?))\s\[([^\]]{1,40})\]\s+${QUOTED}\s+(\d{3}|-)\s+\S+` +
    String.raw`(?:\s+${QUOTED}\s+${QUOTED}(?:\s+${QUOTED})?|(?=\s+[^"\s]|$)|\s+${QUOTED}$)`,
);
const ESCAPE = /\\(?:x([\da-f]{2})|(["\\]))/gi;
const ADDRESS_LIST = /^[\da-f]*[.:][\da-f]*[.:]/i;
const REFERER = "header:referer";

/** Reads the common and combined formats of Apache and NGINX, keeping the `wanted` details. */
export function commonFormatParser(wanted: readonly string[]): LineParser {
  const groups = Object.entries({ [REFERER]: 7, [USER_AGENT]: 8, [FORWARDED_FOR]: 9 }).filter(
    ([name]) => wanted.includes(name),
  );
  let lastTimeText = "";
  let time: number | undefined;

  return (line) => {
    const found = LINE.exec(line);
    if (found === null) return "cut short, or in no known format";
    if (found[4] !== lastTimeText) time = parseLogTime(found[4]);
    lastTimeText = found[4];
    if (time === undefined) return "its time is in no known format";
    const request = splitRequestLine(unescaped(found[5]));
    if (request === undefined) return "no HTTP request, so no limiter would see it";
    const sender = found[3] === undefined ? [found[1], found[2]] : findSender(found[3]);
    if (sender === undefined) return "no client before the time";

    const [address, user] = sender;
    let details: Record<string, string> | undefined;
    // A 401 is logged with whatever name the client claimed.
    if (user !== "-" && user !== '""' && found[6] !== "401") details = { [USER]: unescaped(user) };
    for (const [name, group] of groups) {
      const value = found[group];
      // The field after the user agent is X-Forwarded-For in NGINX's stock format, but not in all.
      if (!value || value === "-" || (name === FORWARDED_FOR && !ADDRESS_LIST.test(value)))
        continue;
      details ??= {};
      details[name] = unescaped(value);
    }
    return {
      time,
      address: address === "-" ? undefined : address,
      method: request[0],
      target: request[1],
      status: statusOf(found[6]),
      details,
    };
  };
}

/** For a line led by a virtual host, syslog or Docker, or whose user has a space in the name. */
function findSender(start: string): [address: string, user: string] | undefined {
  const words = start.trim().split(/\s+/);
  const dash = words.indexOf("-", 1);
  const identity = dash === -1 || dash === words.length - 1 ? words.length - 2 : dash;
  return identity < 1 ? undefined : [words[identity - 1], words.slice(identity + 1).join(" ")];
}

/** Servers escape quotes, backslashes and bytes. Bytes past ASCII become percent-escapes. */
function unescaped(text: string): string {
  if (!text.includes("\\")) return text;
  return text.replace(ESCAPE, (_escape, hex: string | undefined, character: string) => {
    if (hex === undefined) return character;
    const byte = Number.parseInt(hex, 16);
    return byte < 0x80 ? String.fromCharCode(byte) : `%${hex}`;
  });
}
