import { checkFunction, checkWholeNumber } from "../../options/checks.js";
import { OptionError } from "../../options/option-error.js";
import type { Warnings } from "../../support/logger.js";
import { andThen, type MaybePromise } from "../../support/maybe-promise.js";
import type { AnyExchange } from "../exchange.js";
import type { AnySharedOptions } from "../options.js";
import { parseAddress } from "./ip.js";
import { AddressRanges, PRIVATE_ADDRESSES } from "./ranges.js";

/** Gives the client's address, or undefined if even the socket has none. */
export type AddressReader = (exchange: AnyExchange) => MaybePromise<string | undefined>;

/** No real chain is longer, and the rest is text that the client wrote. */
const MOST_HOPS = 32;
const OTHER_PROXY_HEADERS = ["forwarded", "x-real-ip", "via"];

export function addressReader(options: AnySharedOptions, warnings: Warnings): AddressReader {
  const custom = checkFunction(options.address, ["address"]);
  const isTrusted = options.trustProxy === undefined ? undefined : parseTrust(options.trustProxy);
  if (custom === undefined) {
    if (isTrusted === undefined) return (exchange) => followFramework(exchange, warnings);
    return (exchange) => firstUntrusted(exchange, isTrusted);
  }
  return (exchange) =>
    andThen(custom(exchange.request, exchange.context), (text) => {
      const address = parseAddress(typeof text === "string" ? text : undefined);
      if (address !== undefined) return address;
      if (isTrusted !== undefined) return firstUntrusted(exchange, isTrusted);
      if (exchange.forwardedFor() !== undefined) {
        warnings.once(
          "no-address",
          "The address function gave no address for a forwarded request, so it was counted " +
            "under the proxy's. Check the header's name, or add trustProxy to fall back on.",
        );
      }
      return parseAddress(exchange.peerAddress());
    });
}

/** Whether `address` passed this request on for someone else. */
export function isForwarder(address: string, exchange: AnyExchange): boolean {
  const hops = forwardedHops(exchange);
  const isPeer = address === parseAddress(exchange.peerAddress());
  if (isPeer) return hops.length > 0 || OTHER_PROXY_HEADERS.some((name) => exchange.header(name));
  return hops.slice(0, -1).some((hop) => parseAddress(hop) === address);
}

type Trust = (address: string | undefined, hop: number) => boolean;

function parseTrust(value: NonNullable<AnySharedOptions["trustProxy"]>): Trust {
  if (typeof value === "boolean") {
    const fix = "Give the number of proxies in front of the app (0 for none), or their addresses.";
    throw new OptionError(["trustProxy"], value, fix);
  }
  if (typeof value === "number" || /^\d+$/.test(String(value))) {
    const hops = checkWholeNumber(value, ["trustProxy"], 0, MOST_HOPS);
    return (_address, hop) => hop < hops;
  }
  const proxies = new AddressRanges(value, ["trustProxy"]);
  // A peer without an address is on a Unix socket, so it is a process on this machine.
  return (address, hop) => (address === undefined ? hop === 0 : proxies.has(address));
}

function firstUntrusted(exchange: AnyExchange, isTrusted: Trust): string | undefined {
  const peer = parseAddress(exchange.peerAddress());
  const hops = forwardedHops(exchange);
  let address = peer;
  for (let hop = 0; hop < hops.length && isTrusted(address, hop); hop++) {
    address = parseAddress(hops[hop]);
  }
  return address ?? peer;
}

function followFramework(exchange: AnyExchange, warnings: Warnings): string | undefined {
  if (exchange.forwardedFor() === undefined) return orPeer(exchange.frameworkAddress(), exchange);
  if (exchange.trustsEveryHop()) {
    warnings.once(
      "trusts-every-hop",
      "The framework trusts every proxy, so its client address is text that the client wrote. " +
        "Using the nearest forwarded address that is not private. Behind a CDN that is the CDN's: " +
        "set trustProxy to the number of proxies, or read the CDN's own header with address.",
    );
    return nearestPublic(exchange);
  }
  const address = exchange.frameworkAddress();
  const isPeer = address === exchange.peerAddress();
  if (isPeer && !warnings.has("untrusted-proxy") && isProxy(address, exchange)) {
    warnings.once(
      "untrusted-proxy",
      "Forwarded requests arrive from a private address, but no proxy is trusted, so all their " +
        "clients share one quota. Set trustProxy to the number of proxies, or their addresses.",
    );
  }
  return orPeer(address, exchange);
}

function nearestPublic(exchange: AnyExchange): string | undefined {
  const hops = forwardedHops(exchange);
  for (const hop of hops) {
    const address = parseAddress(hop);
    if (address === undefined) break;
    if (!PRIVATE_ADDRESSES.has(address)) return address;
  }
  return orPeer(hops[0], exchange);
}

function isProxy(peerAddress: string | undefined, exchange: AnyExchange): boolean {
  const peer = parseAddress(peerAddress);
  if (peer === undefined) return true;
  return PRIVATE_ADDRESSES.has(peer) && parseAddress(forwardedHops(exchange)[0]) !== peer;
}

/** Nearest first. */
function forwardedHops(exchange: AnyExchange): string[] {
  const text = exchange.forwardedFor();
  if (text === undefined) return [];
  // Most chains have one hop, and `split` is slow even then.
  return text.includes(",") ? text.split(",").slice(-MOST_HOPS).reverse() : [text];
}

function orPeer(text: string | undefined, exchange: AnyExchange): string | undefined {
  return parseAddress(text) ?? parseAddress(exchange.peerAddress());
}
