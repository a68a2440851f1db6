import type { RevocationRequest } from "../../core/api/types.js";
import { InputError, quote } from "../../core/base/errors.js";
import type { Config } from "../config/schema.js";
import { DEFAULT_PRINCIPAL } from "../login/mapping.js";

// A revocation that names nobody succeeds and stops nothing, so the usual slips are refused.

const NEAR_MISSES = { issuer: findNearMiss, grantee: findNearMiss, principal: findBareLogin, jti: undefined };

export function checkNames(request: RevocationRequest, config: Config): void {
  for (const member of ["issuer", "grantee", "principal", "jti"] as const) {
    const name = request[member];
    if (name === undefined) continue;
    if (/\p{Cc}|^\s|\s$/u.test(name))
      throw new InputError(`${member} ${quote(name)} has a control character or outer white space; remove it`);
    if (request.exact) continue;
    const slip = findStray(member, name) ?? NEAR_MISSES[member]?.(name, config);
    if (slip !== undefined)
      throw new InputError(`${member} ${quote(name)} ${slip}. To revoke it as it is written, set exact (--exact)`);
  }
}

function findStray(member: string, name: string): string | undefined {
  if (/\p{Cf}/u.test(name)) return "has an invisible character";
  if (/^(["'`]).*\1$/.test(name)) return "has quotes around it";
  if (member === "jti") return name.includes("*") ? "has a *, which is no wildcard here" : undefined;
  return name.slice(0, -1).includes("*") ? "has a * before its end, where it is no wildcard" : undefined;
}

export function configuredAgents(config: Config): string[] {
  const names = [
    ...config.clients.flatMap((client) => client.acts_for),
    ...config.agents.map(({ id }) => id),
    ...[...config.card_signers, ...config.endpoint_exceptions].map(({ principal }) => principal),
    ...config.local_agents,
  ];
  return [...new Set(names)].filter((name) => !name.endsWith("*"));
}

const loosely = (name: string): string => name.toLowerCase().replace(/\/$/, "");

function findNearMiss(given: string, config: Config): string | undefined {
  const known = [...new Set([...configuredAgents(config), ...config.issuers.map(({ iss }) => iss)])];
  const isPrefix = given.endsWith("*");
  const name = isPrefix ? given.slice(0, -1) : given;
  if (name === "" || known.some((candidate) => (isPrefix ? candidate.startsWith(name) : candidate === name)))
    return undefined;

  const client = config.clients.find(({ id }) => id === name);
  if (client)
    return `is a client's id, and tokens name agents; that client acts for ${client.acts_for.join(", ") || "none"}`;
  // Several names in one member would be taken for one that nobody has.
  const parts = new Set([name, ...name.split(/[\s,;]+/)].map(loosely));
  const meant = known.filter((candidate) => {
    const loose = loosely(candidate);
    return parts.has(loose) || parts.has(loose.split(/[/:]/).at(-1) ?? "") || parts.has(loose.replace(/^\w+:\/\//, ""));
  });
  return meant.length > 0 ? `is not a configured name, but is like ${meant.slice(0, 5).join(" and ")}` : undefined;
}

/** A person's address or user name, where a login's principals have more around it. */
function findBareLogin(name: string, { login }: Config): string | undefined {
  if (name === "*") return undefined;
  const templates = (login?.providers ?? []).map(({ principal = DEFAULT_PRINCIPAL }) => principal);
  const hasScheme = (text: string): boolean => text === DEFAULT_PRINCIPAL || text.includes(":");
  const isSlip = templates.length > 0 && templates.every(hasScheme) && !hasScheme(name);
  return isSlip ? `is not like a login's principals, which are ${templates.join(" or ")}` : undefined;
}
