// /check beside a bare node:http server that sets the same headers. Needs wrk.
//   npm run build && node --import tsx bench/gateway/throughput.ts
import { median, type Server, startBare, startHeadgate, wrk } from "./load.js";

const ROUNDS = 15;
const SECONDS = 1;

async function rateOf({ url }: Server): Promise<number> {
  return (await wrk(url, SECONDS, "-c64", "-s", "bench/gateway/clients.lua")).perSecond;
}

const [bare, headgate] = [await startBare(), await startHeadgate()];
try {
  for (const server of [bare, headgate]) await rateOf(server);
  const rounds: [bare: number, headgate: number][] = [];
  while (rounds.length < ROUNDS) rounds.push([await rateOf(bare), await rateOf(headgate)]);

  const ratios = rounds.map(([base, own]) => Math.round((100 * own) / base));
  console.log(`bare node:http  ${median(rounds.map(([base]) => base)).toFixed(0)} requests/s`);
  console.log(`/check          ${median(rounds.map(([, own]) => own)).toFixed(0)} requests/s`);
  console.log(`ratio           ${median(ratios)}% (rounds: ${ratios.join(", ")})`);
} finally {
  await Promise.all([bare.stop(), headgate.stop()]);
}
