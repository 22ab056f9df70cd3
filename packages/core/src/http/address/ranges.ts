import ipaddr from "ipaddr.js";
import { checkEach } from "../../options/checks.js";
import { OptionError, type OptionPath } from "../../options/option-error.js";
import { parseAddress } from "./ip.js";

type Range = [ipaddr.IPv4 | ipaddr.IPv6, number];

const LOOPBACK = ["127.0.0.0/8", "::1"];
const PRIVATE_V4 = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];
const NAMED_RANGES = new Map([
  ["loopback", LOOPBACK],
  ["private", [...LOOPBACK, ...PRIVATE_V4, "169.254.0.0/16", "fc00::/7", "fe80::/10"]],
]);
const MAPPED_PREFIX_BITS = 96;

/** Addresses, CIDR ranges, and the names `"loopback"` and `"private"`. */
export class AddressRanges {
  readonly #ranges: readonly Range[];

  constructor(ranges: string | readonly string[], path: OptionPath) {
    this.#ranges = checkEach(ranges, path, (range, at) =>
      (NAMED_RANGES.get(range) ?? [range]).map((each) => parseRange(each, at)),
    ).flat();
  }

  /** `address` is one that `parseAddress` gave. */
  has(address: string): boolean {
    const parsed = ipaddr.parse(address);
    return this.#ranges.some((range) => range[0].kind() === parsed.kind() && parsed.match(range));
  }
}

export const PRIVATE_ADDRESSES: AddressRanges = new AddressRanges("private", []);

function parseRange(text: unknown, path: OptionPath): Range {
  const [, host, bits] = /^([^/]+)(?:\/(\d+))?$/.exec(String(text).trim()) ?? [];
  const address = parseAddress(host);
  if (address !== undefined) {
    const base = ipaddr.parse(address);
    const width = base.kind() === "ipv4" ? 32 : 128;
    const wasMapped = width === 32 && isIPv6Text(host);
    const prefix = bits === undefined ? width : Number(bits) - (wasMapped ? MAPPED_PREFIX_BITS : 0);
    if (prefix >= 0 && prefix <= width) return [base, prefix];
  }
  const fix = 'Give an address, a range such as "10.0.0.0/8", "loopback" or "private"; or a list.';
  throw new OptionError(path, text, fix);
}

function isIPv6Text(host: string): boolean {
  return host.indexOf(":") !== host.lastIndexOf(":");
}
