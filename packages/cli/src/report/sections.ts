import type { ReplayReport, RuleReport } from "../replay/replay-report.js";
import { showCount, showDuration, showNumber, showShare } from "../terminal/figures.js";
import type { Table } from "../terminal/table.js";

/** A part of a replay's report, which the terminal and the page each lay out in their own way. */
export interface Section extends Table {
  readonly title: string;
  readonly caption?: string;
  /** For a ranking: each row's share of the first, from 0 to 1. */
  readonly bars?: readonly number[];
}

const LONGEST_NAME = 80;

/** Those that have something to say. */
export function sectionsOf(report: ReplayReport): Section[] {
  const { clients, routes, refused } = report;
  return [
    rulesOf(report),
    smallestLimitsOf(report),
    {
      title: "Rules that this log cannot judge",
      caption: "They were left out.",
      columns: ["Rule", "Why"],
      rows: report.unjudged.map(({ rule, reason }) => [rule, reason]),
    },
    ranking(
      "Client",
      clients.map((each) => [each.client, each.refused]),
      refused,
    ),
    ranking(
      "Route",
      routes.map((each) => [each.route, each.refused]),
      refused,
    ),
    comparisonOf(report),
    {
      title: "Skipped lines",
      columns: ["Lines", "Why", "The first"],
      figures: [0],
      rows: report.skippedLines.map((each) => [showNumber(each.lines), each.reason, each.first]),
    },
  ].filter(({ rows }) => rows.length > 0);
}

/** The figures at the top: a name, a number and a remark. */
export function headlinesOf(report: ReplayReport): [string, string, string][] {
  const { requests, refused, clientsRefused, delayed, longestDelayMs, skipped } = report;
  const span = Math.ceil((Date.parse(report.to) - Date.parse(report.from)) / 1000) * 1000;
  const victims = refused === 0 ? "" : `, from ${showCount(clientsRefused, "client")}`;
  const delays: [string, string, string][] =
    delayed === 0
      ? []
      : [["delayed", showNumber(delayed), `by up to ${showDuration(longestDelayMs)}`]];
  return [
    [
      "requests",
      showNumber(requests),
      span === 0 ? "at one moment" : `over ${showDuration(span).split(" ", 2).join(" ")}`,
    ],
    ["refused", showNumber(refused), `${showShare(refused, requests)} of requests${victims}`],
    ...delays,
    ["skipped", showNumber(skipped), `${showShare(skipped, requests + skipped)} of lines`],
  ];
}

function rulesOf({ rules }: ReplayReport): Section {
  const hasShadow = rules.some((rule) => rule.shadow);
  return {
    title: "Refusals by rule",
    caption: hasShadow ? "What a shadow rule would refuse counts in no other figure." : undefined,
    columns: ["Rule", "Key", "Limit", "Requests", "Refused", "Share", "Clients", "Clients refused"],
    figures: [3, 4, 5, 6, 7],
    rows: rules.map((rule) => [
      rule.shadow ? `${rule.rule} (shadow)` : rule.rule,
      rule.key.join(" + "),
      rule.quota,
      showNumber(rule.requests),
      showNumber(rule.refused),
      showShare(rule.refused, rule.requests),
      showNumber(rule.clients),
      showNumber(rule.clientsRefused),
    ]),
  };
}

function smallestLimitsOf({ rules }: ReplayReport): Section {
  const used = rules.filter((rule) => rule.requests > 0);
  const hasGap = used.some((rule) => rule.smallestLimit.p999 === null);
  const gaps =
    " A dash: the rule's capacity is too small at any limit, or all clients have overrides.";
  return {
    title: "Smallest limit that leaves clients untouched",
    caption: `With the rule's own window and algorithm.${hasGap ? gaps : ""}`,
    columns: ["Rule", "Algorithm", "Limit now", "99% of clients", "99.9% of clients"],
    figures: [3, 4],
    rows: used.map((rule) => [rule.rule, rule.algorithm, rule.quota, ...smallestLimits(rule)]),
  };
}

function smallestLimits({ smallestLimit: { p99, p999 } }: RuleReport): string[] {
  return [p99, p999].map((limit) => (limit === null ? "-" : showNumber(limit)));
}

function ranking(noun: string, counts: [string, number][], total: number): Section {
  return {
    title: `Refusals by ${noun.toLowerCase()}`,
    columns: [noun, "Refused", "Share"],
    figures: [1, 2],
    rows: counts.map(([name, count]) => [
      name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name,
      showNumber(count),
      showShare(count, total),
    ]),
    bars: counts.map(([, count]) => count / counts[0][1]),
  };
}

function comparisonOf({ comparison: runs = [], rules }: ReplayReport): Section {
  const row = (name: string, cell: (run: (typeof runs)[number]) => string): string[] => [
    name,
    ...runs.map(cell),
  ];
  const rows = [
    row("Refused", (run) => showNumber(run.refused)),
    row("Clients refused", (run) => showNumber(run.clientsRefused)),
    row("Delayed", (run) => showNumber(run.delayed)),
    ...rules.flatMap(({ rule, requests }, index) =>
      requests === 0
        ? []
        : [
            row(`${rule}: refused`, (run) => showNumber(run.rules[index].refused)),
            row(`${rule}: limit for 99% / 99.9%`, (run) =>
              smallestLimits(run.rules[index]).join(" / "),
            ),
          ],
    ),
  ];
  return {
    title: "Algorithms side by side",
    caption: "The same limits, with one algorithm in every rule that can take it.",
    columns: ["", ...runs.map((run) => run.algorithm)],
    figures: runs.map((_run, index) => index + 1),
    rows: runs.length === 0 ? [] : rows,
  };
}
