#!/usr/bin/env node
import { CommanderError } from "commander";
import { messageOf } from "../core/base/errors.js";
import { printError } from "./output.js";
import { createProgram } from "./program.js";

const COULD_NOT_RUN = 2;

// A reader that has seen enough, such as `head`, is no error; an unfinished answer is still no "yes".
process.stdout.on("error", () => process.exit(process.exitCode ?? COULD_NOT_RUN));

try {
  await createProgram().parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) printError(messageOf(error), process.argv.includes("--json"));
  // Whatever was opened before the failure must not keep the process alive.
  process.exit(error instanceof CommanderError && error.exitCode === 0 ? 0 : COULD_NOT_RUN);
}
