import { CAPACITY, capacityAt, OFFERED, SECONDS, type Subject, TARGET_MS } from "./scenario.js";

const COLOURS: Record<Subject, string> = {
  "no limiter": "#c23b22",
  "fixed limit": "#d99100",
  targetLatency: "#1769aa",
};
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [860, 330, 50, 840, 80, 300];

const xOf = (second: number): string => (LEFT + ((RIGHT - LEFT) * second) / SECONDS).toFixed(1);
const yOf = (rate: number): string =>
  (BOTTOM - ((BOTTOM - TOP) * rate) / (1.1 * CAPACITY)).toFixed(1);
const steps = (count: number, size: number): number[] =>
  Array.from({ length: count + 1 }, (_, i) => i * size);

export function drawChart(results: ReadonlyMap<Subject, readonly number[]>): string {
  const title = `Answers within ${2 * TARGET_MS} ms each second, with ${OFFERED} requests a second offered`;
  const capacity = steps(SECONDS - 1, 1).map(
    (s) => `${xOf(s)},${yOf(capacityAt(s))} ${xOf(s + 1)},${yOf(capacityAt(s))}`,
  );
  const lines = [...results].flatMap(([subject, rates], index) => {
    const points = rates.map((rate, second) => `${xOf(second + 0.5)},${yOf(rate)}`).join(" ");
    return [
      `<polyline points="${points}" fill="none" stroke="${COLOURS[subject]}" stroke-width="2"/>`,
      `<text x="${LEFT + 130 * (index + 1)}" y="58" fill="${COLOURS[subject]}" font-weight="bold">— ${subject}</text>`,
    ];
  });
  return `${[
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="system-ui, sans-serif" font-size="12" fill="#616e7c">`,
    `<title>${title}</title><rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    `<text x="20" y="28" fill="#1f2933" font-size="16" font-weight="bold">${title}</text>`,
    `<polygon points="${xOf(0)},${BOTTOM} ${capacity.join(" ")} ${RIGHT},${BOTTOM}" fill="#e9edf1"/>`,
    `<rect x="${LEFT}" y="47" width="14" height="14" fill="#e9edf1"/><text x="${LEFT + 20}" y="58">capacity</text>`,
    ...steps(4, CAPACITY / 4).map(
      (rate) => `<text x="${LEFT - 8}" y="${yOf(rate)}" dy="4" text-anchor="end">${rate}</text>`,
    ),
    ...steps(SECONDS / 5, 5).map(
      (s) => `<text x="${xOf(s)}" y="${BOTTOM + 18}" text-anchor="middle">${s} s</text>`,
    ),
    ...lines,
    "</svg>",
  ].join("\n")}\n`;
}
