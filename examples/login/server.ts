// Login protection. Each attempt is charged before the password is checked and refunded if it was
// right, so guesses sent side by side cannot slip through.
import express from "express";
import { rateLimit } from "headgate/express";
import { checkPassword, emailOf } from "../support/accounts.js";
import { listen } from "../support/listen.js";

const failures = { count: "failures", algorithm: "sliding-log", window: "15m" } as const;

const attempts = rateLimit({
  rules: [
    // The address is part of the key, so that a stranger's guesses do not lock the owner out.
    {
      ...failures,
      name: "account",
      key: ["ip", emailOf],
      limit: 5,
      blockFor: "1h",
      message: "Too many wrong passwords. Try again in {retry_after}.",
    },
    // Against one address that tries a few passwords on each of many accounts.
    { ...failures, name: "address", limit: 20 },
  ],
});

const app = express();

app.post("/login", express.json(), attempts, async (req, res) => {
  const account = await checkPassword(req);
  if (account === undefined) {
    res.status(401).json({ error: "Wrong email or password." });
    return;
  }
  await attempts.reset("account", req);
  res.json({ id: account.id });
});

listen(
  app,
  (url) => `
Five wrong passwords get a 401, and the sixth starts an hour's block:
  curl -w '\\n' '${url}/login?try=[1-6]' --json '{"email":"free@example.com","password":"guess"}'`,
);
