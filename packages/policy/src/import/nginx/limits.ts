import { type Mistake, PolicyError, quote } from "../../source/mistakes.js";
import type { Directive } from "./parse.js";

export interface Zone {
  readonly directive: Directive;
  readonly name: string;
  readonly key: string;
  /** Undefined for a zone of connections. */
  readonly rate: { readonly limit: number; readonly window: "1s" | "1m" } | undefined;
}

/** A `limit_req` or a `limit_conn`. */
export interface Limit {
  readonly directive: Directive;
  readonly zone: Zone;
  /** How many requests it admits at once. */
  readonly size: number;
  /** How many of those pass without waiting. */
  readonly undelayed: number;
}

const COUNT = /^\d{1,12}$/;
const FORMS: Record<string, string> = {
  limit_req_zone: "limit_req_zone KEY zone=NAME:SIZE rate=10r/s; (or r/m)",
  limit_conn_zone: "limit_conn_zone KEY zone=NAME:SIZE;",
  limit_req: "limit_req zone=NAME [burst=N] [nodelay | delay=N];",
  limit_conn: "limit_conn ZONE NUMBER;",
};

/** Reads the zones and limits among `directives`. Throws for those that NGINX would refuse too. */
export function readLimits(directives: readonly Directive[]): { zones: Zone[]; limits: Limit[] } {
  const mistakes: Mistake[] = [];
  const fail = ({ file, line, column }: Directive, message: string): [] => {
    mistakes.push({ file, line, column, message });
    return [];
  };
  const misspelled = (directive: Directive): [] =>
    fail(directive, `Write it as: ${FORMS[directive.name]}`);

  const zones = new Map<string, Zone>();
  for (const directive of directives.filter(({ name }) => /^limit_(req|conn)_zone$/.test(name))) {
    const zone = readZone(directive);
    if (zone === undefined) misspelled(directive);
    else if (zones.has(zone.name))
      fail(directive, `The zone ${quote(zone.name)} is defined twice.`);
    else zones.set(zone.name, zone);
  }
  const areZonesSound = mistakes.length === 0;

  const limits = directives
    .filter(({ name }) => /^limit_(req|conn)$/.test(name))
    .flatMap((directive) => {
      const isRate = directive.name === "limit_req";
      const use = isRate ? readRequestLimit(directive.args) : readConnectionLimit(directive.args);
      if (use === undefined) return misspelled(directive);
      const zone = zones.get(use.zone);
      if (zone !== undefined && isRate === (zone.rate !== undefined))
        return { ...use, directive, zone };
      const fix = `No ${directive.name}_zone defines ${quote(use.zone)}. Import the main file, which includes both.`;
      return areZonesSound ? fail(directive, fix) : [];
    });
  if (mistakes.length > 0) throw new PolicyError(mistakes);
  return { zones: [...zones.values()], limits };
}

type Use = Pick<Limit, "size" | "undelayed"> & { readonly zone: string };

function readZone(directive: Directive): Zone | undefined {
  const [key, ...rest] = directive.args;
  const isRate = directive.name === "limit_req_zone";
  const given = parameters(rest, isRate ? ["zone", "rate", "sync"] : ["zone"]);
  const name = /^([^:]+):\d+[kmg]?$/i.exec(given?.zone ?? "")?.[1];
  const [, limit, unit] = /^(\d{1,12})(?:r\/([sm]))?$/.exec(given?.rate ?? "1") ?? [];
  if (!key || name === undefined || !(Number(limit) > 0)) return undefined;
  const rate = { limit: Number(limit), window: unit === "m" ? "1m" : "1s" } as const;
  return { directive, name, key, rate: isRate ? rate : undefined };
}

function readRequestLimit(args: readonly string[]): Use | undefined {
  const given = parameters(args, ["zone", "burst", "delay", "nodelay"]);
  const { zone, burst = "0", delay = "0", nodelay = undefined } = given ?? {};
  if (!zone || !COUNT.test(burst) || !COUNT.test(delay) || nodelay) return undefined;
  // The burst comes on top of the request that the rate itself admits.
  const size = Number(burst) + 1;
  return { zone, size, undelayed: nodelay === "" ? size : Math.min(size, Number(delay) + 1) };
}

function readConnectionLimit([zone, count = "", ...rest]: readonly string[]): Use | undefined {
  const size = Number(count);
  return COUNT.test(count) && size > 0 && rest.length === 0
    ? { zone, size, undelayed: size }
    : undefined;
}

/** `name=value` words, where a bare name has the value "". Undefined if a name is not known. */
function parameters(
  args: readonly string[],
  known: readonly string[],
): Record<string, string | undefined> | undefined {
  const pairs = args.map((arg) => [arg.split("=", 1)[0], arg.replace(/^[^=]*=?/, "")]);
  return pairs.every(([name]) => known.includes(name)) ? Object.fromEntries(pairs) : undefined;
}
