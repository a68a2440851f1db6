import { InputError } from "../base/errors.js";
import { readText } from "../base/files.js";

/** From the file or the environment variable, whichever is named. */
export function readSecret(file: string | undefined, variable: string | undefined): string | undefined {
  if (file !== undefined) return readText(file).trim();
  if (variable === undefined) return undefined;
  const value = process.env[variable]?.trim();
  if (!value) throw new InputError(`the environment variable ${variable} is not set`);
  return value;
}

/** A client's secret has a token on each line, so that an old one and a new one can overlap. */
export function tokensIn(secret: string): string[] {
  return secret.trim().split(/\s*\n\s*/);
}
