import type { Warnings } from "@headgate/core/internal";

export type BadCheckCode =
  | "UNTRUSTED_PROXY"
  | "MALFORMED_CHECK"
  | "UNEXPECTED_BODY"
  | "REPEATED_HEADER"
  | "UNSUPPORTED_FIELD"
  | "CHECK_FAILED";

/** A check that gets no decision, and charges nothing. Its message holds no value from a request. */
export class BadCheck extends Error {
  constructor(
    readonly code: BadCheckCode,
    message: string,
  ) {
    super(message);
  }
}

export function untrustedProxy(address: string | undefined): BadCheck {
  const fix = "If it is your proxy, list it under trust_proxy or in --proxy.";
  return new BadCheck("UNTRUSTED_PROXY", `${address} may not ask for decisions. ${fix}`);
}

/** Logs each kind once, since a wrong proxy setting recurs on every request. */
export function reportFailure(error: unknown, warnings: Warnings): BadCheck {
  if (error instanceof BadCheck) {
    warnings.once(error.code, `A check was turned away. ${error.message}`);
    return error;
  }
  warnings.failure("CHECK_FAILED", "A check", error);
  return new BadCheck("CHECK_FAILED", "The check failed. The gateway's log has the cause.");
}
