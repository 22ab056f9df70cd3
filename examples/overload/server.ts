// A search and feed API that serves less before it refuses. Run load.ts against it to watch.
import express from "express";
import { rateLimit } from "headgate/express";
import { listen } from "../support/listen.js";

const ARTICLES = Array.from({ length: 20 }, (_, index) => `Article ${index + 1}`);
let lastFeed: string[] | undefined;

const app = express();

app.use(
  rateLimit({
    name: "site",
    key: "global",
    limit: 50,
    window: "1s",
    degradation: {
      levels: [
        { above: 0.6, disableFeatures: ["autocomplete"], pageSize: 0.5 },
        { above: 0.9, disableFeatures: ["recommendations"], responseMode: "minimal" },
      ],
      routes: [
        { match: "/search", fallbacks: ["popular"] },
        { match: "/feed", fallbacks: ["lastFeed"] },
      ],
    },
    fallbacks: {
      popular: () => ({ fallback: "popular", items: ARTICLES.slice(0, 3) }),
      lastFeed: () => lastFeed && { fallback: "lastFeed", items: lastFeed },
    },
  }),
);

function page(req: express.Request, items: string[], feature: string): object {
  const { pageSize = 1, disabledFeatures, responseMode } = req.rateLimit?.degradation ?? {};
  return {
    items: items.slice(0, Math.ceil(10 * pageSize)),
    extras: disabledFeatures?.includes(feature) ? [] : [feature],
    total: responseMode === "minimal" ? undefined : items.length,
  };
}

app.get("/search", (req, res) => {
  const found = ARTICLES.filter((title) => title.includes(String(req.query.q ?? "")));
  res.json(page(req, found, "autocomplete"));
});

app.get("/feed", (req, res) => {
  lastFeed = ARTICLES.slice(-5);
  res.json(page(req, ARTICLES.toReversed(), "recommendations"));
});

listen(
  app,
  (url) => `
Watch it drop features, fall back and recover:
  npx tsx examples/overload/load.ts ${new URL(url).port}`,
);
