import { isIPv4 } from "node:net";
import { detached } from "@headgate/core/internal";

const FIRST_RESERVED = 240 * 2 ** 24;

/**
 * Apache can log a client's host name in place of its address. The limiter would take all of
 * those for one client, so each gets an address of its own from the reserved 240.0.0.0/4.
 */
export class HostNames {
  readonly #addresses = new Map<string, string>();
  readonly #names = new Map<string, string>();

  addressOf(logged: string | undefined): string | undefined {
    if (logged === undefined || isIPv4(logged) || logged.includes(":")) return logged;
    let address = this.#addresses.get(logged);
    if (address === undefined) {
      const number = FIRST_RESERVED + this.#addresses.size;
      address = [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join(".");
      const name = detached(logged);
      this.#addresses.set(name, address);
      this.#names.set(address, name);
    }
    return address;
  }

  nameOf(address: string): string {
    return this.#names.get(address) ?? address;
  }
}
