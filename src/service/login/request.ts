// RFC 8693's request, and RFC 6749's errors.
import { InputError, quote } from "../../core/base/errors.js";

const GRANT_TYPE = "urn:ietf:params:oauth:grant-type:token-exchange";
const TOKEN_TYPE = "urn:ietf:params:oauth:token-type:";
const TOKEN_TYPES = ["id_token", "access_token", "jwt"].map((name) => TOKEN_TYPE + name);
export const ISSUED_TOKEN_TYPE = `${TOKEN_TYPE}access_token`;
/** Each would change what the root means, and ignoring it would give something else than was asked for. */
const UNSUPPORTED = ["actor_token", "actor_token_type", "resource", "authorization_details"];

type Code =
  | "invalid_request"
  | "invalid_grant"
  | "invalid_scope"
  | "invalid_target"
  | "unauthorized_client"
  | "unsupported_grant_type";

export class LoginRefused extends InputError {
  constructor(
    readonly code: Code,
    message: string,
  ) {
    // OAuth allows no other characters in a description.
    super(message.replaceAll('"', "'").replace(/[^ !#-[\]-~]/g, "?"));
  }
}

export interface ExchangeRequest {
  subjectToken: string;
  agent: string;
  thumbprint: string;
  scopes: string[] | undefined;
}

export function readExchangeRequest(form: URLSearchParams): ExchangeRequest {
  const optional = (name: string): string | undefined => {
    const [value, another] = form.getAll(name);
    if (another !== undefined) throw new LoginRefused("invalid_request", `${name} is given twice`);
    return value;
  };
  const required = (name: string): string => {
    const value = optional(name);
    if (!value) throw new LoginRefused("invalid_request", `${name} is required, in a form-encoded body`);
    return value;
  };
  if (required("grant_type") !== GRANT_TYPE)
    throw new LoginRefused("unsupported_grant_type", `grant_type must be ${GRANT_TYPE}`);
  const unsupported = UNSUPPORTED.find((name) => form.has(name));
  if (unsupported) throw new LoginRefused("invalid_request", `${unsupported} is not supported`);
  for (const type of [required("subject_token_type"), optional("requested_token_type") ?? ISSUED_TOKEN_TYPE])
    if (!TOKEN_TYPES.includes(type))
      throw new LoginRefused("invalid_request", `The token type ${quote(type)} is not supported`);
  const thumbprint = required("dpop_jkt");
  if (!/^[\w-]{43}$/.test(thumbprint))
    throw new LoginRefused("invalid_request", "dpop_jkt must be the SHA-256 thumbprint of the agent's key");
  const scope = optional("scope");
  if (scope?.trim() === "")
    throw new LoginRefused("invalid_scope", "scope is empty; leave it out for all that is granted");
  return {
    subjectToken: required("subject_token"),
    agent: required("audience"),
    thumbprint,
    scopes: scope?.split(" ").filter(Boolean),
  };
}
