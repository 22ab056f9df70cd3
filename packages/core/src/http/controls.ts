import { type Decision, decide } from "../limiter/decision.js";
import { checkChoice, isObject } from "../options/checks.js";
import { type Duration, parsePeriod } from "../options/duration.js";
import { OptionError } from "../options/option-error.js";
import type { Charge } from "../store/charge.js";
import { andThen } from "../support/maybe-promise.js";
import { tallyName } from "./counted-blocks.js";
import type { AnyExchange } from "./exchange.js";
import { Caller } from "./rules/caller.js";
import type { HttpRule } from "./rules/http-rule.js";
import type { FoundKey, GivenKey } from "./rules/request-key.js";
import { groupRules, RuleSet } from "./rules/rule-set.js";
import type { Scope } from "./scope.js";

/**
 * Reads and changes usage from the app. Given only a request, each acts on the rules that apply to
 * it; `reset` and `block` then spare those that everyone shares, such as a global cap.
 */
export interface Controls<Req> {
  /** What is left now, and whether a cost of 1 would pass. */
  peek(request: Req): Promise<Decision>;
  peek(rule: string, key: GivenKey | Req): Promise<Decision>;
  /** Forgets usage and any block. */
  reset(request: Req): Promise<void>;
  reset(rule: string, key: GivenKey | Req): Promise<void>;
  /** Refuses the key for that long. */
  block(request: Req, duration: Duration): Promise<void>;
  block(rule: string, key: GivenKey | Req, duration: Duration): Promise<void>;
}

/** Gives a request's exchange, and the scope whose rules it falls under. */
export type Locate = (request: unknown) => { exchange: AnyExchange; scope: Scope };

/** Every framework's request has one of these, and no key does. */
const REQUEST_FIELDS = ["headers", "req", "method"];

interface Target {
  readonly rule: HttpRule;
  readonly key: FoundKey;
  /** Undefined where a key was given instead of a request. */
  readonly caller: Caller | undefined;
}

export function createControls<Req>(scope: Scope, locate: Locate): Controls<Req> {
  const targetsOf = ([first, second]: unknown[]): Promise<Target[]> =>
    typeof first === "string" ? byRule(scope, first, second, locate) : byRequest(locate(first));

  const personalTargetsOf = async (args: unknown[]): Promise<Target[]> =>
    (await targetsOf(args)).filter(({ rule }) => typeof args[0] === "string" || !rule.key.isShared);

  return {
    async peek(...args: unknown[]): Promise<Decision> {
      return decide(await Promise.all((await targetsOf(args)).map(peekAt)), true);
    },
    async reset(...args: unknown[]): Promise<void> {
      for (const { rule, key } of await personalTargetsOf(args)) {
        await rule.settings.store.reset(rule.name, key.stored);
        if (rule.blockOnceCounted > 0) await rule.settings.store.reset(tallyName(rule), key.stored);
      }
    },
    async block(...args: unknown[]): Promise<void> {
      const duration = parsePeriod(args[typeof args[0] === "string" ? 2 : 1], ["duration"]);
      for (const { rule, key } of await personalTargetsOf(args)) {
        await rule.settings.store.block(rule.name, key.stored, duration);
      }
    },
  };
}

async function byRequest({ exchange, scope }: ReturnType<Locate>): Promise<Target[]> {
  const ruling = scope.ruling();
  const found = groupRules(ruling.rules, ruling).map(async (set) =>
    set.apply(exchange, ({ rule, pattern }, caller) =>
      andThen(rule.keyFor(caller, pattern), (key) => key && { rule, key, caller }),
    ),
  );
  return (await Promise.all(found)).flat();
}

async function byRule(
  scope: Scope,
  name: string,
  subject: unknown,
  locate: Locate,
): Promise<Target[]> {
  const rules = scope.familyRules();
  const names = rules.map((each) => each.name);
  const rule = rules[names.indexOf(checkChoice(name, [...new Set(names)], ["rule"]))];
  const isRequest = isObject(subject) && REQUEST_FIELDS.some((field) => field in subject);
  if (!isRequest) {
    return [
      {
        rule,
        key: rule.key.fromGiven(subject as GivenKey, rule.settings.ipv6Subnet),
        caller: undefined,
      },
    ];
  }
  const { exchange } = locate(subject);
  const set = new RuleSet(rule.settings, [rule], scope.ruling());
  const caller = new Caller(exchange, rule.settings, set.ruling);
  const key = await rule.key.read(caller, set.firstMatch(exchange) ?? rule.patterns?.[0]);
  return key === undefined ? [] : [{ rule, key, caller }];
}

async function peekAt({ rule, key, caller }: Target): Promise<Charge> {
  const quota = caller ? await rule.quotaFor(caller, key) : rule.knownQuota(key.listed);
  if (quota === undefined) {
    const fix = "Its limit is a function of the request, so give peek a request, not a key.";
    throw new OptionError(["rule"], rule.name, fix);
  }
  const charge = rule.createCharge(key, quota, 1);
  await rule.settings.store.peek([charge]);
  return charge;
}
