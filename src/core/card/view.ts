import type { Card, Profile } from "../api/types.js";
import { isRecord } from "../base/json.js";
import type { CardView } from "../facts/schemas.js";
import { selectorFormOf, type ScopeSet } from "../grant/scope.js";
import { thumbprintOf } from "../keys/verifying-key.js";
import { EXTENSION_URI } from "./protocol.js";

const MAX_ADVERTISED = 1000;
/** Members whose contents are the publisher's own names, not fields of the specification. */
const FREE_FORM = new Set(["params", "header", "scopes", "schemes"]);

const recordsIn = (value: unknown): Record<string, unknown>[] => (Array.isArray(value) ? value.filter(isRecord) : []);

/** The `params` of each hopgate extension in the card. A sound card has at most one. */
export function extensionParams({ capabilities }: Card): Record<string, unknown>[] {
  const extensions = recordsIn(isRecord(capabilities) ? capabilities.extensions : undefined);
  return extensions.filter(({ uri }) => uri === EXTENSION_URI).map(({ params }) => (isRecord(params) ? params : {}));
}

export function revisionOf(card: Card): number {
  const revision = extensionParams(card)[0]?.revision;
  return typeof revision === "string" && /^\d+$/.test(revision) ? Number(revision) : 1;
}

/** The URLs of a v1.0 card's interfaces, or of a v0.3 card's. */
export function interfacesOf(card: Card): string[] {
  const listed = [card.supportedInterfaces, card.supported_interfaces, card.additionalInterfaces].flatMap(recordsIn);
  return [...listed, card].flatMap(({ url }) => (typeof url === "string" ? (URL.parse(url)?.href ?? []) : []));
}

/** What the policy reads of a card. A principal or a key of the wrong shape matches nothing. */
export function viewOf(card: Card): CardView {
  const { principal = null, keys = null } = extensionParams(card)[0] ?? {};
  return {
    principal:
      principal === null || typeof principal === "string"
        ? principal
        : `a principal that is not a string, ${JSON.stringify(principal)}`,
    keys: keys === null ? null : recordsIn(keys).flatMap(thumbprintIfValid),
    interfaces: [...new Set(interfacesOf(card))],
  };
}

function thumbprintIfValid(jwk: unknown): string[] {
  try {
    return [thumbprintOf(jwk)];
  } catch {
    return [];
  }
}

/** What the card says it can do, if it says. Scopes that cannot be read advertise nothing, and so veto. */
export function advertisedScopes(card: Card, profile: Profile): ScopeSet[] {
  const lists = extensionParams(card)
    .map(({ scopes }) => scopes)
    .filter((scopes) => scopes !== undefined);
  if (lists.length > 1) return [{}];
  return lists.map((scopes) => {
    const readable =
      Array.isArray(scopes) && scopes.length <= MAX_ADVERTISED
        ? scopes.filter((scope) => typeof scope === "string")
        : [];
    return Object.fromEntries(
      readable.map((scope) => [scope, selectorFormOf(scope, profile)]).filter(([, form]) => form),
    ) as ScopeSet;
  });
}

/** Why two readers could see different things in this card, if they could. */
export function findAmbiguity(card: Card): string | undefined {
  if (extensionParams(card).length > 1) return `it has the extension ${EXTENSION_URI} twice; keep one`;
  const twice = findDoubleSpelling(card);
  return twice && `it spells one field both ${twice}; keep the camelCase one`;
}

function findDoubleSpelling(value: unknown, ownNames = false): string | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  for (const [name, member] of Object.entries(value)) {
    const camel = name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
    if (!ownNames && camel !== name && Object.hasOwn(value, camel)) return `${name} and ${camel}`;
    const found = FREE_FORM.has(name) ? undefined : findDoubleSpelling(member, /^security_?schemes$/i.test(name));
    if (found) return found;
  }
  return undefined;
}
