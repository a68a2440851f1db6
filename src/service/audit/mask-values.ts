import type { SecretNames } from "./secret-names.js";

export const MASKED = "[masked]";

/** Most text has none of these, and so nothing to look for. */
const MAY_HOLD_SECRET = /[=@]|%3D|%40|"\s*:|(bearer|basic) /i;
/** The second form is for a password with a `/`, `?` or `#` that was not escaped. */
const USERINFO = /(?<=:\/\/)(?:[^\s/?#]+|[^\s/?#:@[]*:(?!\d+[/?#])(?:(?!:\/\/)\S){1,1024})(?=@)/g;
const ESCAPED_USERINFO = /(?<=%3A%2F%2F)(?:(?!%2F)[^\s&]){1,1024}(?=%40)/gi;
const AUTHORIZATION = /(?<=\bbearer )[\w.~+/=-]{8,}|(?<=authorization: basic )[\w+/=]+/gi;
/** What follows a name: in a query, a form, a connection string, an escaped URL or JSON. */
const ASSIGNMENT = /(?:=|%3D)(?<=([\w.%[\]-]{1,64})(?:=|%3D))|"(?<="([\w.-]{1,64})")\s*:\s*/gi;
const ASSIGNED_VALUE = /"[^"\\]*(?:\\.[^"\\]*)*"|'[^']*'|[^&#\s"']+/y;

const unescaped = (name: string): string =>
  name.replace(/%([0-7][0-9a-f])/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));

/** Masks the values of one request, and keeps what it took out. What needs no masking is returned as it is. */
export class ValueMasker {
  readonly secrets: string[] = [];

  constructor(private readonly names: SecretNames) {}

  value<T>(value: T): T {
    if (typeof value === "string") return this.text(value) as T;
    if (typeof value !== "object" || value === null) return value;
    const before = this.secrets.length;
    const masked = Array.isArray(value) ? this.#items(value) : this.#members(value as Record<string, unknown>);
    return this.secrets.length === before ? value : (masked as T);
  }

  text(text: string): string {
    if (!MAY_HOLD_SECRET.test(text)) return text;
    const withoutUsers = text
      .replace(USERINFO, (userinfo) => this.userinfo(userinfo))
      .replace(ESCAPED_USERINFO, (userinfo) => this.userinfo(userinfo));
    return this.#assignments(withoutUsers.replace(AUTHORIZATION, (token) => this.hide(token)));
  }

  /** The user goes too: it is often a token. */
  userinfo(userinfo: string): string {
    this.hide(userinfo.slice(userinfo.indexOf(":") + 1));
    return this.hide(userinfo);
  }

  #items(items: unknown[]): unknown[] {
    const [name, value] = items;
    // A header as a pair.
    if (items.length === 2 && this.#namesSecret(name, value)) return [name, this.hide(value)];
    return items.map((item) => this.value(item));
  }

  #members(members: Record<string, unknown>): Record<string, unknown> {
    // A header or a variable as {name, value}.
    const label = members.name ?? members.Name ?? members.key ?? members.Key;
    const before = this.secrets.length;
    const entries: [string, unknown][] = [];
    for (const name in members) {
      const value = members[name];
      const isLabelled = label !== undefined && /^value$/i.test(name) && this.#namesSecret(label, value);
      entries.push([this.text(name), isLabelled || this.#isSecret(name, value) ? this.hide(value) : this.value(value)]);
    }
    return this.secrets.length === before ? members : Object.fromEntries(entries);
  }

  #namesSecret(name: unknown, value: unknown): boolean {
    return typeof name === "string" && /^[\w-]{1,64}$/.test(name) && this.#isSecret(name, value);
  }

  #isSecret(name: string, value: unknown): boolean {
    return value !== null && value !== undefined && typeof value !== "boolean" && this.names.isSecret(name, value);
  }

  #assignments(text: string): string {
    let masked = "";
    let copied = 0;
    for (const { 0: sign, 1: queryName, 2: jsonName = "", index } of text.matchAll(ASSIGNMENT)) {
      const name = queryName === undefined ? jsonName : unescaped(queryName);
      const inUrl = queryName !== undefined;
      if (index < copied || !this.names.isSecret(name, "", inUrl)) continue;
      const start = index + sign.length;
      ASSIGNED_VALUE.lastIndex = start;
      const [value] = ASSIGNED_VALUE.exec(text) ?? [];
      if (value === undefined || !this.names.isSecret(name, value.split(/[,}]/, 1)[0], inUrl)) continue;
      const quote = /^["']/.exec(value)?.[0] ?? "";
      masked += text.slice(copied, start) + quote + this.hide(quote ? value.slice(1, -1) : value) + quote;
      copied = start + value.length;
    }
    return masked + text.slice(copied);
  }

  hide(value: unknown): string {
    // An empty string stands for a value that has no text, so that `value` sees that something was masked.
    this.secrets.push(typeof value === "string" || typeof value === "number" ? String(value) : "");
    if (typeof value === "object" && value !== null) for (const member of Object.values(value)) this.hide(member);
    return MASKED;
  }
}
