import { type Item, itemsOf, textOf } from "../../source/document.js";
import { quote } from "../../source/mistakes.js";
import { isPlainPath, prefixPattern } from "../draft.js";
import type { KongFile } from "./kong-file.js";
import { givenField, type Target } from "./plugins.js";

const OTHER_CONDITIONS = ["hosts", "headers", "snis", "sources", "destinations"];

/** The `match` entries for the routes of a service or route. */
export function patternsOf({ name, routes }: Target, plugin: Item, file: KongFile): string[] {
  if (routes.length === 0) {
    return file.drop(
      plugin,
      `The file has no routes for ${quote(name)}, so its paths are not known.`,
    );
  }
  return [...new Set(routes.flatMap((route) => routePatterns(route, file)))];
}

function routePatterns(route: Item, file: KongFile): string[] {
  const expression = givenField(route, "expression");
  if (expression)
    return file.drop(expression, "match cannot hold an expression. Add its paths by hand.");
  for (const field of OTHER_CONDITIONS.flatMap((name) => givenField(route, name) ?? [])) {
    if (field.value?.length)
      file.change(
        field,
        `Rules do not match by ${field.name}, so the limit now applies whatever they are.`,
      );
  }
  const written = valuesOf(route, "paths");
  const paths =
    written.length === 0 ? ["/*"] : written.flatMap((path) => pathPattern(path, route, file));
  const methods = valuesOf(route, "methods").map((method) => textOf(method)?.toUpperCase());
  if (methods.length === 0) return paths;
  return methods.flatMap((method) => paths.map((path) => `${method} ${path}`));
}

function pathPattern(item: Item, route: Item, file: KongFile): string[] {
  const path = textOf(item) ?? "";
  if (!isPlainPath(path) || /[$^+[]/.test(path)) {
    return file.drop(item, `match cannot express ${quote(path)}. Add its paths to a rule by hand.`);
  }
  const pattern = prefixPattern(path);
  if (!path.endsWith("/")) {
    file.change(
      item,
      `This path also takes longer names, such as ${path}2, which ${pattern} does not.`,
    );
  }
  if (path !== "/" && textOf(givenField(route, "strip_path"))?.toLowerCase() !== "false") {
    file.change(
      item,
      `Kong strips ${path} before the app sees it. If Kong stays in front, take it out of match.`,
    );
  }
  return [pattern];
}

function valuesOf(route: Item, name: string): Item[] {
  const field = givenField(route, name);
  return field?.kind === "scalar" ? [field] : itemsOf(field);
}
