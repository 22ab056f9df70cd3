import { type Logger, OptionError } from "@headgate/core";
import { createLocalJWKSet, createRemoteJWKSet, type JSONWebKeySet } from "jose";
import type { Keys } from "./verifier.js";

const TIMEOUT_MS = 3000;
const REFRESH_MS = 300_000;
/** However many unknown keys are shown, the issuer is asked no more often than this. */
const TICK_MS = 5000;

/**
 * Keeps a copy of a JWKS fresh in the background. A request reads only the copy, so it never waits
 * for the issuer, and the last keys outlast an outage.
 */
export async function followKeySet(address: string, logger: Logger): Promise<Keys> {
  const url = checkUrl(address);
  const remote = createRemoteJWKSet(url, { timeoutDuration: TIMEOUT_MS });
  let copy = createLocalJWKSet({ keys: [] });
  let dueAt = 0;
  let isFailing = false;

  const refreshIfDue = async (): Promise<void> => {
    if (performance.now() < dueAt) return;
    try {
      await remote.reload();
      copy = createLocalJWKSet(remote.jwks() as JSONWebKeySet);
      dueAt = performance.now() + REFRESH_MS;
      if (isFailing) logger.info?.(`headgate: The JWKS at ${url.host} answers again.`);
      isFailing = false;
    } catch (error) {
      const effect = "Until it does, a token that no known key verifies is anonymous.";
      const what = `The JWKS at ${url.host} does not answer (${causeOf(error)}).`;
      if (!isFailing) logger.warn(`headgate: ${what} ${effect}`);
      isFailing = true;
    }
  };

  await refreshIfDue();
  const timer = setInterval(() => void refreshIfDue(), TICK_MS).unref();
  return {
    find: (header, token) =>
      copy(header, token).catch((error: NodeJS.ErrnoException) => {
        // The issuer may have a new key.
        if (error.code === "ERR_JWKS_NO_MATCHING_KEY") dueAt = 0;
        throw error;
      }),
    close: () => clearInterval(timer),
  };
}

function checkUrl(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.username + url.password === "") return url;
  const fix = 'Give an "https://" or "http://" URL without a user name or password.';
  throw new OptionError(["jwt", "jwksUrl"], address, fix);
}

function causeOf(error: unknown): string {
  const { message, cause } = error as Error;
  return (cause as NodeJS.ErrnoException | undefined)?.code ?? message;
}
