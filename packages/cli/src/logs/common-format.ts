import {
  FORWARDED_FOR,
  type LineParser,
  splitRequestLine,
  statusOf,
  USER,
  USER_AGENT,
} from "./entry.js";
import { parseLogTime } from "./log-time.js";
import { remembering } from "./remembering.js";

const IN_QUOTES = String.raw`[^"\\]*(?:\\.[^"\\]*)*`;
const SENDER = String.raw`(?:(\S+)\s\S+\s(\S+)|(.{1,500}?))`;
/** The first form is that of nearly every line, and needs no second look. */
const REQUEST = String.raw`"(?:([A-Z]{3,20}) ([^\s"\\]+) HTTP/[\d.]+|(${IN_QUOTES}))"`;
const START = String.raw`^${SENDER}\s\[([^\]]{1,40})\]\s+${REQUEST}\s+(\d{3}|-)\s+\S+`;
const COMBINED_FIELDS = ["header:referer", USER_AGENT, FORWARDED_FOR];
const FIRST_COMBINED_GROUP = 9;
const ESCAPE = /\\(?:x([\da-f]{2})|(["\\]))/gi;
const ADDRESS_LIST = /^[\da-f]*[.:][\da-f]*[.:]/i;

/** Reads the common and combined formats of Apache and NGINX, keeping the `wanted` details. */
export function commonFormatParser(wanted: readonly string[]): LineParser {
  const kept = COMBINED_FIELDS.filter((name) => wanted.includes(name));
  const [referer, agent, forwardedFor] = COMBINED_FIELDS.map((name) =>
    kept.includes(name) ? String.raw`\s+"(${IN_QUOTES})"` : String.raw`\s+"${IN_QUOTES}"`,
  );
  // Other fields may follow either format, but a line that ends inside quotes is cut short.
  const combined = `${referer}${agent}(?:${forwardedFor})?`;
  const pattern = new RegExp(String.raw`${START}(?:${combined}|\s+"${IN_QUOTES}"$|$|\s+[^"\s])`);
  const timeOf = remembering(parseLogTime);

  return (line) => {
    const found = pattern.exec(line);
    if (found === null) return "cut short, or in no known format";
    const time = timeOf(found[4]);
    if (time === undefined) return "its time is in no known format";
    const request = found[5] ? [found[5], found[6]] : splitRequestLine(unescaped(found[7]));
    if (request === undefined) return "no HTTP request, so no limiter would see it";
    const sender = found[3] === undefined ? [found[1], found[2]] : findSender(found[3]);
    if (sender === undefined) return "no client before the time";

    const address = sender[0];
    const user = sender[1];
    let details: Record<string, string> | undefined;
    // A 401 is logged with whatever name the client claimed.
    if (user !== "-" && user !== '""' && found[8] !== "401") details = { [USER]: unescaped(user) };
    for (let i = 0; i < kept.length; i++) {
      const name = kept[i];
      const value = found[FIRST_COMBINED_GROUP + i];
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
      status: statusOf(found[8]),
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
