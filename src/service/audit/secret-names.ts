import { LRUCache } from "lru-cache";

/** Found anywhere in a name, whatever its case and separators: `dbPassword`, `X-API-Key`, `accesstoken`. */
const STEMS =
  /pass(word|wd|phrase|code)|secret(?!ar)|token(?!i[sz])|credential|authori[sz]ation|cookie|sessionid|(api|app|access|account|auth|client|encryption|licen[cs]e|master|private|session|shared|signing|ssh|subscription)key/;
/** Too short to look for inside other words: `auth`, but not `author`. */
const WORDS = [
  "assertion",
  "auth",
  "bearer",
  "creds",
  "cvc",
  "cvv",
  "dpop",
  "jwt",
  "otp",
  "pass",
  "pin",
  "pw",
  "pwd",
  "totp",
];
/** In a URL these are credentials too. Among arguments they are an object's key, or a letter's signature. */
const QUERY_NAMES = /^(code|key)$|sig(nature)?$/;
const COUNTS = /tokens|token(budget|count|limit|usage)|(max|min|num|total)token/;

type Meaning = "secret" | "secret_unless_number" | "secret_in_url" | "plain";

function wordsOf(name: string): string[] {
  const spaced = name.replace(/(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=\p{L})(?=\p{N})/gu, " ");
  return spaced.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
}

const phraseOf = (words: string[]): string => ` ${words.join(" ")} `;

/** Tells by a value's name whether it is a credential. */
export class SecretNames {
  readonly #configured: string[];
  readonly #known = new LRUCache<string, Meaning>({ maxSize: 1 << 18, sizeCalculation: (_, name) => name.length + 64 });

  constructor(configured: readonly string[]) {
    this.#configured = configured.map(wordsOf).flatMap((words) => [phraseOf(words), phraseOf([words.join("")])]);
  }

  isSecret(name: string, value: unknown, inUrl = false): boolean {
    let meaning = this.#known.get(name);
    if (!meaning) {
      meaning = this.#meaningOf(name);
      // A slice would keep the text that it came from alive.
      this.#known.set(Buffer.from(name).toString(), meaning);
    }
    if (meaning === "secret_unless_number") return !isCount(value);
    return meaning === "secret" || (inUrl && meaning === "secret_in_url");
  }

  #meaningOf(name: string): Meaning {
    const words = wordsOf(name);
    const phrase = phraseOf(words);
    const joined = words.join("");
    if (this.#configured.some((listed) => phrase.includes(listed) || listed === phraseOf([joined]))) return "secret";
    if (STEMS.test(joined)) return COUNTS.test(joined) ? "secret_unless_number" : "secret";
    if (WORDS.some((word) => words.includes(word))) return "secret";
    return QUERY_NAMES.test(joined) ? "secret_in_url" : "plain";
  }
}

function isCount(value: unknown): boolean {
  return typeof value === "number" || (typeof value === "string" && /^\d{1,9}$/.test(value));
}
