import { createReadStream } from "node:fs";
import type { PolicyOptions } from "@headgate/core";
import { CommandError } from "../failure.js";
import { LogReader } from "../logs/log-reader.js";
import { compileRules, type PolicyRule } from "../rules/policy-rules.js";
import { maskCredential, showKey } from "../rules/show-rule.js";
import { showCount } from "../terminal/figures.js";
import { COMPARED, withAlgorithm } from "./comparison.js";
import { HostNames } from "./host-names.js";
import { wantedDetails, whyUnjudged } from "./needs.js";
import { notesOn } from "./notes.js";
import { Ranking } from "./ranking.js";
import type { ReplayReport, Totals } from "./replay-report.js";
import { routeOf } from "./route.js";
import { Scratch } from "./scratch.js";
import { type SimulationOptions, simulate } from "./simulation.js";
import { TimeSorter } from "./time-sorter.js";
import { Timeline } from "./timeline.js";

export interface ReplayOptions {
  readonly policy: PolicyOptions;
  readonly policyName: string;
  /** Paths, with `-` for `stdin`. */
  readonly logs: readonly string[];
  readonly stdin: NodeJS.ReadableStream;
  /** Where JSON lines keep a field, if not in a usual place. */
  readonly jsonPaths: ReadonlyMap<string, string>;
  readonly forwardedFor: boolean;
  readonly compare: boolean;
  readonly showKeys: boolean;
  readonly top: number;
  readonly maxKeys: number;
  onProgress(text: string): void;
}

const PROGRESS_STEP = 8192;

/** Reads the logs, puts them in time order and runs them through the policy. */
export async function replay(options: ReplayOptions): Promise<ReplayReport> {
  const rules = await compileRules(options.policy);
  const reader = new LogReader(wantedDetails(rules, options.forwardedFor), options.jsonPaths);
  const scratch = new Scratch();
  try {
    const sorter = new TimeSorter(scratch);
    for (const path of options.logs) {
      const source = path === "-" ? options.stdin : createReadStream(path);
      await reader.read(nameOf(path), source as AsyncIterable<Buffer>, (entry, textLength) => {
        if (sorter.count % PROGRESS_STEP === 0) {
          options.onProgress(`Reading: ${showCount(reader.lines, "line")}`);
        }
        sorter.add(entry, textLength);
      });
    }
    if (sorter.count > 0) return await judge(sorter, reader, rules, options);
    throw new CommandError(`There is nothing to replay in ${options.logs.map(nameOf).join(", ")}.`);
  } finally {
    scratch.close();
  }
}

async function judge(
  sorter: TimeSorter,
  reader: LogReader,
  rules: readonly PolicyRule[],
  options: ReplayOptions,
): Promise<ReplayReport> {
  const unjudged = rules.flatMap((rule) => {
    const reason = whyUnjudged(rule, rules, reader.logged);
    return reason === undefined ? [] : [{ rule: rule.name, reason }];
  });
  const leftOut = new Set(unjudged.map(({ rule }) => rule));
  const notes = new Set(notesOn(options.policy, rules, leftOut, reader));
  const hostNames = new HostNames();

  const run = (
    title: string,
    policy: PolicyOptions,
    onRequest?: SimulationOptions["onRequest"],
  ): Promise<Totals> => {
    let done = 0;
    return simulate(sorter.sorted(), {
      policy,
      unjudged: leftOut,
      hostNames,
      maxKeys: options.maxKeys,
      logger: { warn: (message) => notes.add(message.replace(/^headgate: /, "")) },
      onRequest(entry, refusedClient) {
        onRequest?.(entry, refusedClient);
        if (done++ % PROGRESS_STEP !== 0) return;
        options.onProgress(`${title}: ${Math.floor((100 * done) / sorter.count)}%`);
      },
    });
  };

  const timeline = new Timeline(sorter.earliest, sorter.latest);
  const [clients, routes] = [new Ranking(), new Ranking()];
  const totals = await run("Replaying", options.policy, (entry, refusedClient) => {
    timeline.add(entry.time, refusedClient !== undefined);
    if (refusedClient === undefined) return;
    clients.add(refusedClient);
    routes.add(routeOf(entry));
  });
  if (!clients.isExact || !routes.isExact) {
    notes.add("So many clients or routes were refused that those listed may be counted too low.");
  }

  const comparison = [];
  for (const algorithm of options.compare ? COMPARED : []) {
    const policy = withAlgorithm(options.policy, algorithm);
    comparison.push({ algorithm, ...(await run(`Comparing ${algorithm}`, policy)) });
  }

  const showPart = (part: string): string =>
    hostNames.nameOf(options.showKeys ? part : maskCredential(part));
  return {
    policy: options.policyName,
    logs: options.logs.map(nameOf),
    from: new Date(sorter.earliest).toISOString(),
    to: new Date(sorter.latest).toISOString(),
    requests: sorter.count,
    skipped: reader.lines - sorter.count,
    ...totals,
    unjudged,
    clients: clients
      .top(options.top)
      .map(([key, refused]) => ({ client: showKey(key, showPart), refused })),
    routes: routes.top(options.top).map(([route, refused]) => ({ route, refused })),
    skippedLines: reader.skipped,
    notes: [...notes],
    comparison: options.compare ? comparison : undefined,
    timeline: timeline.report(),
  };
}

function nameOf(path: string): string {
  return path === "-" ? "standard input" : path;
}
