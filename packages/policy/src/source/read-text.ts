import { readFileSync, statSync } from "node:fs";
import { decode } from "whatwg-encoding";
import { fileError } from "./mistakes.js";

const MOST_MEGABYTES = 5;

const CAUSES: Record<string, string> = {
  ENOENT: "There is no such file. Check the path.",
  EACCES: "This user may not read the file. Check its permissions.",
};

export function readText(file: string, shownAs: string = file): string {
  let problem = "This is not a regular file. Give the path of a file.";
  try {
    const stats = statSync(file);
    if (stats.size > MOST_MEGABYTES * 2 ** 20) {
      problem = `The file is over ${MOST_MEGABYTES} MB, the most that Headgate reads. Make it smaller.`;
    } else if (stats.isFile()) {
      return decode(readFileSync(file), "UTF-8");
    }
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    problem = CAUSES[code] ?? `The file cannot be read (${code}).`;
  }
  throw fileError(shownAs, problem);
}
