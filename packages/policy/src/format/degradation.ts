import type { z } from "zod";
import type { Path } from "../source/document.js";
import { definedOnly } from "./options.js";
import { pattern } from "./rule-schema.js";
import { boolean, choice, duration, list, mapping, oneOrMore, scalar, text } from "./values.js";

const PERCENTAGE = String.raw`(\d+(?:\.\d+)?)\s*%`;
const CONDITION = String.raw`^rate_limit_utilization\s*>\s*${PERCENTAGE}$`;

const condition = percentage(
  CONDITION,
  'Write it as "rate_limit_utilization > 80%", with a figure under 100%.',
);

const action = mapping({
  disable_feature: oneOrMore(text).describe("A feature that handlers should turn off."),
  reduce_page_size: percentage(
    `^${PERCENTAGE}$`,
    'Give a percentage under 100, such as "50%".',
  ).describe("How much smaller pages should be."),
  serve_from_cache: boolean.describe("Handlers should answer from their cache."),
  cache_ttl_override: duration.describe("How long cached answers stay good."),
  response_mode: choice(["minimal"]).describe("Handlers should leave out what is optional."),
  reject_new_connections: boolean.describe("Answer anonymous requests with 503."),
}).partial();

export const degradationSchema = mapping({
  rule: text.describe("The rule whose utilization counts. Default: the global one."),
  triggers: list(mapping({ condition, actions: oneOrMore(action) })).describe(
    "What to give up as utilization rises. The triggers that are passed add up.",
  ),
  fallbacks: list(mapping({ endpoint: oneOrMore(pattern), fallback: oneOrMore(text) })).describe(
    "What a refused endpoint tries, in order. The app supplies the functions by name.",
  ),
}).partial();

export type WrittenDegradation = z.output<typeof degradationSchema>;
type Action = z.output<typeof action>;

const ACTION_NAMES: Record<string, keyof Action> = {
  disableFeatures: "disable_feature",
  pageSize: "reduce_page_size",
  serveFromCache: "serve_from_cache",
  cacheTtl: "cache_ttl_override",
  responseMode: "response_mode",
  rejectNewConnections: "reject_new_connections",
};

export function toDegradation({ rule, triggers, fallbacks }: WrittenDegradation): object {
  return definedOnly({
    rule,
    levels: triggers?.map(({ condition, actions }) => {
      const merged: Action = Object.assign({}, ...actions);
      const features = actions.flatMap((each) => each.disable_feature ?? []);
      const reduction = merged.reduce_page_size;
      return definedOnly({
        above: condition / 100,
        disableFeatures: features.length > 0 ? features : undefined,
        pageSize: reduction === undefined ? undefined : (100 - reduction) / 100,
        serveFromCache: merged.serve_from_cache,
        cacheTtl: merged.cache_ttl_override,
        responseMode: merged.response_mode,
        rejectNewConnections: merged.reject_new_connections,
      });
    }),
    routes: fallbacks?.map(({ endpoint, fallback }) => ({ match: endpoint, fallbacks: fallback })),
  });
}

/** Where the file has what core knows by `path`. Both paths start inside `degradation`. */
export function writtenPath({ triggers }: WrittenDegradation, path: Path): Path {
  const [part, index, option, ...rest] = path;
  if (part === "routes") {
    const name = option === "match" ? "endpoint" : "fallback";
    return ["fallbacks", index, name, ...rest].slice(0, path.length);
  }
  if (part !== "levels") return path;
  const name = ACTION_NAMES[option];
  if (name === undefined) return ["triggers", index, "condition"].slice(0, path.length);
  const actions = triggers?.[index as number].actions ?? [];
  return ["triggers", index, "actions", actions.findLastIndex((each) => name in each), name];
}

/** The actions that a trigger gives twice, of which only one could hold. */
export function repeatedActions({ triggers = [] }: WrittenDegradation): Path[] {
  return triggers.flatMap(({ actions }, trigger) =>
    actions.flatMap((each, index) =>
      Object.keys(each)
        .filter((name) => name !== "disable_feature")
        .filter((name) => actions.findIndex((other) => name in other) < index)
        .map((name) => ["triggers", trigger, "actions", index, name]),
    ),
  );
}

function percentage(shape: string, fix: string): z.ZodType<number> {
  return scalar(fix, [{ type: "string", pattern: shape }], (value) => {
    const figure = Number(new RegExp(shape, "i").exec(value)?.[1]);
    return figure < 100 ? figure : undefined;
  });
}
