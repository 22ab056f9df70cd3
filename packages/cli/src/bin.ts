#!/usr/bin/env node
import { runCommand } from "./index.js";

// A reader such as `head` may close the pipe when it has seen enough.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

void runCommand(process.argv.slice(2)).then((exitCode) => {
  process.exitCode = exitCode;
});
