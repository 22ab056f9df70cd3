import type { Command } from "commander";
import { ExitCode } from "../failure.js";
import { addRequestOptions, type RequestFlags, requestFrom } from "../rules/sample-request.js";
import type { Terminal } from "../terminal/terminal.js";

interface Flags extends RequestFlags {
  strict?: boolean;
  json?: boolean;
}

const EXAMPLES = `
Examples:
  headgate check limits.yaml --strict
  headgate check limits.yaml --request "POST /api/export" --user alice
  headgate check limits.yaml --request /search -H "X-API-Key: key_trial_456"`;

export function addCheck(program: Command, terminal: Terminal): void {
  const command = program
    .command("check")
    .description("validate a policy, list its rules, and show which apply to a request")
    .argument("<file>", "a policy in YAML or JSON")
    .option("--strict", "exit with 3 if there is a warning")
    .option("--json", "print the result as JSON");
  addRequestOptions(command)
    .addHelpText("after", EXAMPLES)
    .action(async (file: string, flags: Flags) => {
      const { checkPolicy, showCheck } = await import("../check/check.js");
      const report = await checkPolicy(file, requestFrom(flags));
      if (flags.json) terminal.printJson(report);
      else terminal.print(showCheck(report));
      if (flags.strict && report.warnings.length > 0) terminal.exitCode = ExitCode.findings;
    });
}
