import { format, types } from "node:util";
import type { Context } from "koa";

type HttpError = Error & { headers?: object };

/**
 * Koa's last-resort error handler drops every header but those in `error.headers`. They are lent
 * to the error only for that call, since an app may throw one error object at many clients.
 */
export function keepOnError(ctx: Context, fields: readonly string[]): void {
  const { onerror } = ctx;
  ctx.onerror = (thrown: unknown): void => {
    // Koa calls this after every response, with no error if all went well.
    if (thrown === null || thrown === undefined) return;
    const error = asError(thrown);
    const { headers } = error;
    const kept = fields.filter((name) => ctx.res.hasHeader(name));
    const values = kept.map((name) => [name, ctx.res.getHeader(name)]);
    error.headers = { ...headers, ...Object.fromEntries(values) };
    onerror.call(ctx, error);
    error.headers = headers;
  };
}

function asError(thrown: unknown): HttpError {
  const isError = thrown instanceof Error || types.isNativeError(thrown);
  return isError ? thrown : new Error(format("non-error thrown: %j", thrown));
}
