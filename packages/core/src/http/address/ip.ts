import { isIPv4, isIPv6 } from "node:net";
import ipaddr from "ipaddr.js";

const MAPPED_PREFIX = "::ffff:";
const LONGEST_TEXT = 100;
const WITH_PORT = /^(?:\[(?<v6>[^\]]+)\](?::\d+)?|(?<v4>[\d.]+):\d+)$/;

/** One spelling for each address: no port, no zone, IPv4 unwrapped. Undefined if it is none. */
export function parseAddress(text: string | undefined): string | undefined {
  if (text === undefined || text.length > LONGEST_TEXT) return undefined;
  // What a socket reports for an IPv4 client, so nearly every request ends here.
  const unwrapped = text.startsWith(MAPPED_PREFIX) ? text.slice(MAPPED_PREFIX.length) : text;
  if (isIPv4(unwrapped)) return unwrapped;

  const trimmed = text.trim();
  const parts = WITH_PORT.exec(trimmed)?.groups;
  const bare = parts?.v6 ?? parts?.v4 ?? trimmed;
  if (isIPv4(bare)) return bare;
  if (!isIPv6(bare)) return undefined;
  // ipaddr.js would take "::1.2.3.4", but not its twin "::102:304", for a mapped address.
  return ipaddr.process(bare.split("%")[0].replace(/^::(?=\d+\.)/, "0::")).toString();
}

/** An IPv6 customer holds a whole subnet, so the subnet is the client. */
export function groupAddress(address: string, ipv6Subnet: number): string {
  if (!address.includes(":")) return address;
  // Behind a translator, all the world's IPv4 clients are in this one subnet.
  const translated = address.startsWith("64:ff9b:") ? ipaddr.IPv6.parse(address) : undefined;
  if (translated?.range() === "rfc6052") return translated.toByteArray().slice(-4).join(".");
  const subnet = `/${ipv6Subnet}`;
  return ipaddr.IPv6.networkAddressFromCIDR(address + subnet).toString() + subnet;
}
