import { MASKED } from "./mask-values.js";

/** A shorter secret is masked only as a whole word, or it would take letters out of every other. */
const SHORT = 4;
/** Secrets times characters. Beyond it, a message is masked whole. */
const MAX_WORK = 2_000_000;

/** Returns a function that takes `secrets` out of a message, however the message quotes them. */
export function quoteMasker(secrets: readonly string[]): (message: string) => string {
  const spellings = secrets.flatMap((secret) => {
    const json = JSON.stringify(secret).slice(1, -1);
    // A host is quoted in lower case, and a list's members are escaped twice.
    return [secret, secret.toLowerCase(), json, JSON.stringify(json).slice(1, -1)];
  });
  const longestFirst = [...new Set(spellings)].filter((text) => text !== "").sort((a, b) => b.length - a.length);
  return (message) => {
    if (longestFirst.length * message.length > MAX_WORK) return `${MASKED} (the message may quote a credential)`;
    return longestFirst.reduce(
      (masked, secret) => (secret.length < SHORT ? maskWord(masked, secret) : maskText(masked, secret)),
      message,
    );
  };
}

function maskWord(message: string, secret: string): string {
  if (!message.includes(secret)) return message;
  return message.replace(new RegExp(`(?<!\\w)${secret.replace(/\W/g, "\\$&")}(?!\\w)`, "g"), MASKED);
}

function maskText(message: string, secret: string): string {
  const pieces = message.replaceAll(secret, MASKED).split("…");
  return pieces.map((piece, index) => (index < pieces.length - 1 ? maskStart(piece, secret) : piece)).join("…");
}

/** A long value is quoted up to an ellipsis, which may fall inside the secret. */
function maskStart(piece: string, secret: string): string {
  const lead = secret.slice(0, SHORT);
  const earliest = Math.max(0, piece.length - secret.length);
  for (let at = piece.indexOf(lead, earliest); at >= 0; at = piece.indexOf(lead, at + 1))
    if (secret.startsWith(piece.slice(at))) return piece.slice(0, at) + MASKED;
  return piece;
}
