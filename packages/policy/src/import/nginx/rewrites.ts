import type { Draft } from "../draft.js";
import type { Directive } from "./parse.js";
import { childrenOf, type Place } from "./places.js";

const REDIRECT_FLAGS = ["redirect", "permanent"];
const WITH_PATH = /^https?:\/\/[^/$]+(\/[^$]*)$/;

/** `match` sees the path that reaches the app, and NGINX chose the limit by another. */
export function noteRewrites(
  directives: readonly Directive[],
  places: readonly Place[],
  draft: Draft,
): void {
  if (draft.settings.skip === undefined && !draft.rules.some(({ match }) => match)) return;
  for (const directive of directives.filter(isInternalRewrite)) {
    draft.changedOnce(
      directive,
      "Rewrites are not followed. match and skip must name the paths that reach the app.",
    );
  }
  for (const { directive, path } of places) {
    for (const pass of childrenOf(directive, "proxy_pass")) {
      const passed = WITH_PATH.exec(pass.args[0] ?? "")?.[1];
      if (passed === undefined || path === undefined || passed === path) continue;
      const fix = "If NGINX stays in front, match and skip must name the new path.";
      draft.changed(pass, `NGINX replaces ${path} before the app sees it. ${fix}`);
    }
  }
}

function isInternalRewrite({ name, args: [, target = "", flag] }: Directive): boolean {
  const isRedirect = REDIRECT_FLAGS.includes(flag) || /^(https?|\$scheme):/.test(target);
  return name === "rewrite" && !isRedirect;
}
