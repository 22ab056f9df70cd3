import express, { type Request } from "express";
import { rateLimit } from "headgate/express";
import { expectTypeOf } from "vitest";

const app = express();
const limiter = rateLimit({
  limit: (request) => (request.get("x-plan") === "pro" ? 100 : 10),
  window: "1m",
  key: ["ip", (request) => request.body.email],
  onRefused: (_request, response, decision) => response.json({ wait: decision.retryAfterMs }),
});
app.use(limiter);
app.use("/api", limiter, express.Router().use(limiter));

app.get("/users/:id", limiter, async (request, response) => {
  expectTypeOf(request.params).toEqualTypeOf<{ id: string }>();
  expectTypeOf(request.rateLimit?.remaining).toEqualTypeOf<number | undefined>();
  response.json(await limiter.peek(request));
});

app.use(rateLimit({ limit: 1, window: "1m", key: (request) => request.ip }));
app.post("/", rateLimit({ limit: 1, window: "1m", cost: (request) => request.body.cost }));

interface SignedIn extends Request {
  account: { id: string };
}
app.use(rateLimit({ limit: 1, window: "1m", key: (request: SignedIn) => request.account.id }));
app.use(rateLimit<SignedIn>({ limit: 1, window: "1m", key: (request) => request.account.id }));

// @ts-expect-error A plain request has no account.
rateLimit({ limit: 1, window: "1m", key: (request) => request.account.id });
// @ts-expect-error The option is called limit.
rateLimit({ max: 1, window: "1m" });
