// Raises and lowers the load on server.ts, and prints what it gets back each second.
import { setTimeout as sleep } from "node:timers/promises";

interface Page {
  items: string[];
  extras?: string[];
  fallback?: string;
}

const ORIGIN = `http://127.0.0.1:${Number(process.argv[2] ?? 3000)}`;
const RATES = [10, 10, 38, 38, 38, 120, 120, 120, ...Array(9).fill(10)];

async function visit(path: string): Promise<string> {
  const response = await fetch(ORIGIN + path);
  if (!response.ok) return `${path} ${response.status}`;
  const { items, extras, fallback } = (await response.json()) as Page;
  if (fallback) return `${path} fallback ${fallback}`;
  return `${path} ${items.length} items${extras?.map((extra) => ` + ${extra}`).join("")}`;
}

const start = Date.now();
for (const [second, rate] of RATES.entries()) {
  const visits = Array.from({ length: rate }, async (_, index) => {
    await sleep(Math.max(0, start + 1000 * (second + index / rate) - Date.now()));
    return visit(index % 2 === 0 ? "/search" : "/feed");
  });
  const counts = new Map<string, number>();
  for (const answer of (await Promise.all(visits)).sort()) {
    counts.set(answer, (counts.get(answer) ?? 0) + 1);
  }
  const summary = [...counts].map(([answer, count]) => `${count}× ${answer}`).join(", ");
  console.log(`${String(rate).padStart(3)}/s  ${summary}`);
}
