import { PolicyError, quote } from "../../source/mistakes.js";
import { type Draft, type Fields, oneOrList } from "../draft.js";
import { KongFile } from "./kong-file.js";
import { BY_USER, type Limits, readLimits } from "./limits.js";
import { PERIODS, WINDOWS } from "./periods.js";
import { findPlugins } from "./plugins.js";
import { patternsOf } from "./routes.js";
import { convertStore } from "./store.js";

export function convertKong(text: string, name: string, draft: Draft): void {
  const file = new KongFile(text, name, draft);
  const plugins = findPlugins(file).map((plugin) => readLimits(plugin, file));
  if (plugins.length > 0) {
    convertStore(plugins, file);
    convertHeaders(plugins, file);
  }
  const targets = new Set(plugins.map(({ target }) => target));
  for (const target of targets) {
    const group = plugins.filter((plugin) => plugin.target === target);
    convertGroup(group, file);
    const overlaps = (other: typeof target): boolean =>
      other !== target && (other?.routes.some((route) => target?.routes.includes(route)) ?? true);
    if (target !== undefined && [...targets].some(overlaps)) {
      const now = "Now every matching rule applies, so the tightest wins.";
      file.change(group[0].item, `Kong runs only the most specific plugin on a request. ${now}`);
    }
  }
  for (const field of plugins.flatMap(({ config }) => config.unread())) {
    file.drop(field, `A policy has nothing like ${quote(field.name)}.`);
  }
  if (file.mistakes.length > 0) throw new PolicyError(file.mistakes);
}

function convertHeaders(plugins: readonly Limits[], file: KongFile): void {
  const shown = plugins.find(({ hidesHeaders }) => !hidesHeaders);
  const hidden = plugins.find(({ hidesHeaders }) => hidesHeaders);
  file.draft.settings.headers = shown ? ["x-ratelimit", "ietf-draft-6"] : false;
  if (hidden)
    file.change(
      hidden.item,
      "A refusal now carries Retry-After, though the other headers are hidden.",
    );
  if (shown) {
    file.change(
      shown.item,
      "X-RateLimit-Limit and -Remaining, for the tightest rule, replace the headers for each period.",
    );
  }
}

/** The plugins on one target. A consumer's own replaces the general one, so it is an override. */
function convertGroup(group: readonly Limits[], file: KongFile): void {
  const [{ target, item }] = group;
  const patterns = target ? patternsOf(target, item, file) : ["/*"];
  if (patterns.length === 0) {
    for (const each of group)
      file.drop(each.item, "This plugin is left out, for want of a path to match.");
    return;
  }
  const match = patterns.includes("/*") ? undefined : oneOrList(patterns);
  const byConsumer = new Map<string | undefined, Limits>();
  for (const plugin of group) {
    if (!byConsumer.has(plugin.consumer)) byConsumer.set(plugin.consumer, plugin);
    else
      file.drop(plugin.item, "An earlier plugin is attached to the same place. Kong allows one.");
  }
  const general = byConsumer.get(undefined);
  const own = [...byConsumer.values()].filter((plugin) => plugin !== general);
  for (const plugin of own) noteConsumer(plugin, general, file);

  const name = target?.name ?? "kong";
  const isPerUser = general?.key === BY_USER;
  if (general !== undefined)
    addRules(name, { match, ...general.key }, general, isPerUser ? own : [], file);
  if (general?.sharedPath !== undefined) {
    addRules(
      `${name} path`,
      { match: general.sharedPath, identify_by: "global" },
      general,
      [],
      file,
    );
  }
  if (own.length > 0 && !isPerUser) {
    const fields = { match, identify_by: "user", if_missing: "skip" };
    addRules(`${name} consumer`, fields, { ...own[0], counts: {} }, own, file);
  }
}

function addRules(
  name: string,
  fields: Fields,
  general: Limits,
  own: readonly Limits[],
  file: KongFile,
): void {
  for (const period of PERIODS) {
    if ([general, ...own].every(({ counts }) => counts[period] === undefined)) continue;
    const overrides = own.map(({ consumer, counts }) => [consumer, counts[period] ?? "unlimited"]);
    const rule = {
      ...fields,
      algorithm: "fixed-window",
      limit: general.counts[period] ?? "unlimited",
      window: WINDOWS[period],
      overrides: overrides.length > 0 ? Object.fromEntries(overrides) : undefined,
      message: general.message,
      headers: general.hidesHeaders && file.draft.settings.headers ? false : undefined,
    };
    file.draft.addRule(`${name} ${period}`, rule, file.originOf(general.item));
  }
}

function noteConsumer(plugin: Limits, general: Limits | undefined, file: KongFile): void {
  const { item, key, message, hidesHeaders } = plugin;
  const claims = "An override applies to the user whose sub or id claim is the consumer's name.";
  file.draft.changedOnce(file.originOf(item), `${claims} Rename the keys if yours differ.`);
  if (key !== BY_USER)
    file.change(item, "This consumer now has one count, whatever limit_by says.");
  if (general === undefined) return;
  if (general.key !== BY_USER) {
    file.change(
      item,
      "The general plugin does not count by consumer, so its rules now apply to this one too.",
    );
  } else if (message !== general.message || hidesHeaders !== general.hidesHeaders) {
    file.change(item, "This consumer now gets the general plugin's message and headers.");
  }
}
