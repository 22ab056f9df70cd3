import { randomBytes } from "node:crypto";
import type { Request, RequestHandler } from "express";
import { errors, jwtVerify, SignJWT } from "jose";
import type { Account, PlanName } from "../support/accounts.js";

interface Claims {
  sub: string;
  plan: PlanName;
}

export interface IdentifiedRequest extends Request {
  /** The claims of a verified token. Headgate looks for them here. */
  user?: Claims;
  /** The plan of an API key that exists. */
  keyPlan?: PlanName;
}

/** New at each start, so tokens end with the process. */
const SECRET = randomBytes(32);

const API_KEYS = new Map<string | undefined, PlanName>([
  ["key_free_123", "free"],
  ["key_pro_456", "pro"],
]);

export function issueToken({ id, plan }: Account): Promise<string> {
  return new SignJWT({ plan })
    .setProtectedHeader({ alg: "HS256" })
    .setSubject(id)
    .setExpirationTime("1h")
    .sign(SECRET);
}

/** Rejects no one: a bad credential goes on as anonymous, so that the limiter counts it. */
export const identify: RequestHandler = async (req: IdentifiedRequest, _res, next) => {
  const token = req.get("authorization")?.match(/^Bearer (\S+)$/i)?.[1];
  req.user = token === undefined ? undefined : await verify(token);
  req.keyPlan = API_KEYS.get(req.get("x-api-key"));
  next();
};

export function isIdentified(req: IdentifiedRequest): boolean {
  return req.user !== undefined || req.keyPlan !== undefined;
}

export const requireUser: RequestHandler = (req: IdentifiedRequest, res, next) => {
  if (req.user) next();
  else res.status(401).set("WWW-Authenticate", "Bearer").json({ error: "Log in first." });
};

async function verify(token: string): Promise<Claims | undefined> {
  try {
    return (await jwtVerify<Claims>(token, SECRET, { algorithms: ["HS256"] })).payload;
  } catch (error) {
    if (error instanceof errors.JOSEError) return undefined;
    throw error;
  }
}
