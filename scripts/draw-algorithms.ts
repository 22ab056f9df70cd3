// Draws docs/images/algorithms.svg by running the five algorithms on the same traffic.
// Usage: node --import tsx scripts/draw-algorithms.ts
import { writeFileSync } from "node:fs";
import { type AlgorithmName, createLimiter, memoryStore } from "headgate";

const LIMIT = 20;
const WINDOW_SECONDS = 10;
const SECONDS = 60;
const ALGORITHMS: readonly AlgorithmName[] = [
  "token-bucket",
  "leaky-bucket",
  "fixed-window",
  "sliding-log",
  "sliding-counter",
];

/** Requests come evenly from second `from` up to second `to`. */
const PHASES = [
  { label: "light", from: 0, to: 6, perSecond: 1 },
  { label: "burst", from: 9, to: 11, perSecond: 24 },
  { label: "three times the limit", from: 30, to: 50, perSecond: 6 },
];

const WIDTH = 860;
const LEFT = 200;
const TOP = 62;
const ROW_HEIGHT = 84;
const SECOND_WIDTH = 10.5;
const REQUEST_HEIGHT = 2.7;
const INK = "#1f2933";
const FAINT_INK = "#616e7c";
const LINE = "#cbd2d9";
const OFFERED = "#9aa5b1";
const ADMITTED = "#1769aa";

const arrivals = PHASES.flatMap(({ from, to, perSecond }) =>
  Array.from({ length: (to - from) * perSecond }, (_, index) =>
    Math.floor(1000 * (from + index / perSecond)),
  ),
);

/** The times at which admitted requests reach the handler. */
function admittedBy(algorithm: AlgorithmName): number[] {
  let now = 0;
  const store = memoryStore({ clock: () => now });
  const limiter = createLimiter({ algorithm, limit: LIMIT, window: `${WINDOW_SECONDS}s`, store });
  return arrivals.flatMap((time) => {
    now = time;
    const { allowed, delayMs } = limiter.consumeSync("client");
    return allowed ? [time + delayMs] : [];
  });
}

function countIn(times: readonly number[], start: number, length: number): number {
  return times.filter((time) => time >= start && time < start + length).length;
}

function xOf(second: number): number {
  return LEFT + second * SECOND_WIDTH;
}

function text(x: number, y: number, content: string, attributes = ""): string {
  return `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;
}

function drawRow(index: number, name: string, times: readonly number[]): string[] {
  const base = TOP + (index + 1) * ROW_HEIGHT - 8;
  const peak = Math.max(...times.map((time) => countIn(times, time, 1000 * WINDOW_SECONDS)));
  const bars = Array.from({ length: SECONDS }, (_, second) => {
    const height = countIn(times, 1000 * second, 1000) * REQUEST_HEIGHT;
    const width = SECOND_WIDTH - 1.5;
    return height === 0
      ? ""
      : `M${xOf(second) + 0.75} ${base}h${width}v-${height.toFixed(1)}h-${width}z`;
  });
  return [
    text(20, base - 36, name, `fill="${INK}" font-size="14" font-weight="bold"`),
    text(20, base - 18, `${times.length} in all`),
    text(20, base - 2, `up to ${peak} in any ${WINDOW_SECONDS} s`),
    `<path d="M${xOf(0)} ${base}H${xOf(SECONDS)}" stroke="${LINE}"/>`,
    `<path d="${bars.join("")}" fill="${index === 0 ? OFFERED : ADMITTED}"/>`,
  ];
}

function drawAxis(bottom: number): string[] {
  return Array.from({ length: SECONDS / WINDOW_SECONDS + 1 }, (_, index) => {
    const second = index * WINDOW_SECONDS;
    const line = `<path d="M${xOf(second)} ${TOP + 6}V${bottom}" stroke="${LINE}" stroke-dasharray="3"/>`;
    return line + text(xOf(second), bottom + 14, `${second} s`, 'text-anchor="middle"');
  });
}

const bottom = TOP + (ALGORITHMS.length + 1) * ROW_HEIGHT;
const height = bottom + 30;
const title = `Requests that reach the handler each second, at ${LIMIT} per ${WINDOW_SECONDS} seconds`;
const svg = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" viewBox="0 0 ${WIDTH} ${height}" font-family="system-ui, sans-serif" font-size="12" fill="${FAINT_INK}">`,
  `<title>${title}</title>`,
  `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
  text(20, 28, title, `fill="${INK}" font-size="16" font-weight="bold"`),
  ...PHASES.map(({ label, from, to, perSecond }) =>
    text(xOf((from + to) / 2), TOP - 2, `${label}, ${perSecond}/s`, 'text-anchor="middle"'),
  ),
  ...drawAxis(bottom),
  ...drawRow(0, "offered", arrivals),
  ...ALGORITHMS.flatMap((algorithm, index) => drawRow(index + 1, algorithm, admittedBy(algorithm))),
  "</svg>",
];
writeFileSync(new URL("../docs/images/algorithms.svg", import.meta.url), `${svg.join("\n")}\n`);
