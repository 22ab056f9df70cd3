import { FORWARDED_FOR, ROUTE, USER, USER_AGENT } from "./entry.js";

/** Where NGINX, Caddy, Traefik, Envoy, pino-http and others put each field. The first found wins. */
const USUAL_PATHS: Record<string, string> = {
  time:
    "start_time StartUTC EdgeStartTimestamp msec time timestamp @timestamp ts time_iso8601 " +
    "time_local datetime date",
  address:
    "remote_addr remote_ip remote_address ClientHost client_ip ip source_ip source.ip client.ip " +
    "request.remote_ip request.remote_addr req.remoteAddress req.ip httpRequest.remoteIp " +
    "downstream_remote_address remote_host address client remote",
  request: "request request_line",
  method:
    "method request_method http_method verb request.method req.method http.request.method " +
    "httpRequest.requestMethod ClientRequestMethod",
  target:
    "request_uri original_url url uri path request_path target request.uri request.url req.url " +
    "url.original url.path httpRequest.requestUrl ClientRequestURI request",
  status:
    "status status_code response_code response_status DownstreamStatus res.statusCode " +
    "response.status http.response.status_code httpRequest.status EdgeResponseStatus response",
  [ROUTE]: "route http.route req.route",
  [USER]: "user user_id remote_user ClientUsername username user.id req.user.id user.name",
  "claim:tenant": "tenant_id user.tenant_id req.user.tenant_id",
  [USER_AGENT]: "agent user_agent.original httpRequest.userAgent",
  [FORWARDED_FOR]: "xff forwarded_for",
  "header:x-api-key": "api_key",
};

const HEADER_PREFIXES = ["http_", "request_", "", "headers.", "request.headers.", "req.headers."];
const CLAIM_PREFIXES = ["jwt_claim_", "jwt.", "claims.", "user.", "req.user.", ""];

export const BASIC_FIELDS = ["time", "address", "request", "method", "target", "status"] as const;

/** The dotted paths at which a field or a detail may stand. */
export function usualPaths(field: string): string[] {
  const [, kind, name] = /^(header|claim):(.+)$/.exec(field) ?? [];
  const prefixes = kind === "header" ? HEADER_PREFIXES : kind === "claim" ? CLAIM_PREFIXES : [];
  // At the top of a line, `id` is the request's.
  const derived = prefixes.map((prefix) => prefix + name).filter((path) => path !== "id");
  return [...derived, ...(USUAL_PATHS[field]?.split(" ") ?? [])];
}

/** `remote_addr`, `remoteAddr` and `Remote-Addr` are one name. */
export function foldName(name: string): string {
  return name.replace(/[-_ ]/g, "").toLowerCase();
}
