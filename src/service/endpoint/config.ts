import type { Static } from "@sinclair/typebox";
import { closed, list, object } from "../../core/base/schema.js";
import type { Checks } from "../../core/runtime/config-checks.js";
import { filePath, keyLocation, name, Pattern } from "../../core/runtime/config-types.js";
import { readCertificates } from "./certificates.js";

export const EndpointSection = object({
  card_signers: list(object({ principal: name(), ...keyLocation }, closed), { default: [] }),
  federations: list(object({ ca_file: filePath(), principals: list(Pattern, { minItems: 1 }) }, closed), {
    default: [],
  }),
  tls_ca_files: list(filePath(), { default: [] }),
});

export type EndpointConfig = Static<typeof EndpointSection>;

export function checkEndpoints(config: Partial<EndpointConfig>, checks: Checks): void {
  checks.each(["tls_ca_files"], config.tls_ca_files, readCertificates);
  for (const [index, signer] of (config.card_signers ?? []).entries()) checks.keys(["card_signers", index], signer);
  for (const [index, federation] of (config.federations ?? []).entries())
    checks.attempt(["federations", index, "ca_file"], () => readCertificates(federation.ca_file));
}
