// Each gate is broken on purpose, and the shipped cases must notice.
import { expect, test } from "@jest/globals";
import { DEFAULT_CONFIG } from "../../../dist/service/rules/cases.js";
import { compilePolicy } from "../../../dist/service/rules/compile.js";
import { buildWasm } from "../../../dist/service/rules/opa.js";
import { runMustDeny } from "../../../dist/service/rules/run-cases.js";
import { builtInFiles, isRule, select } from "../../../dist/service/rules/source.js";

const files = select(await builtInFiles(), isRule);

test.each([
  [
    "intersection/authority.rego",
    "scopes.meet(above.scopes, token.scopes)",
    "object.union(above.scopes, token.scopes)",
  ],
  ["intersection/authority.rego", "scopes.meet(above.scopes, token.scopes)", "token.scopes"],
  ["intersection/authority.rego", "constraints.meet(above.constraints, token.constraints)", "token.constraints"],
  ["intersection/derivation.rego", "\t_transcript_matches\n} else", "} else"],
  ["intersection/card.rego", "\tcount(_unhonoured) == 0\n", ""],
  ["holder/holder.rego", "\tinput.proof.replayed == false\n", ""],
  ["holder/holder.rego", "\t_key_proves_name\n} else", "} else"],
  ["holder/holder.rego", "\t_root_vouched_for\n}", "}"],
  ["holder/holder.rego", "\t_addressed_to_receiver\n\tlisted", "\tlisted"],
  ["holder/listed.rego", 'token.signed_by == "issuer"', "token.signed_by"],
  ["freshness/freshness.rego", "not overlap.exists(revocation.scope, token.scopes)", "true"],
  ["depth/depth.rego", "index < authority", "index <= authority"],
  ["attenuation/attenuation.rego", "\t_expiry_kept\n} else", "} else"],
  ["attenuation/issuer.rego", "\t_principal_allowed\n\t_scopes", "\t_scopes"],
  ["freshness/freshness.rego", "token.iat > revocation", "token.iat >= revocation"],
  ["context/context.rego", "input.context[name] == value", "is_string(value)"],
  ["scope/coverage.rego", "\tcount(_escapes[position]) == 0\n} else", "} else"],
  ["scope/coverage.rego", "[input.holder_scopes]", "[input.chain.authority.scopes]"],
  ["scope/coverage.rego", "[narrow.scopes | some narrow in input.narrow]", "[]"],
  ["scope/scope.rego", "\tbounds.passed\n", ""],
  ["scope/budgets.rego", '\tbudget.next_signed_by == "issuer"\n', "\tbudget.next_signed_by\n"],
  ["endpoint/checks.rego", "default certificate_trusted := false", "default certificate_trusted := true"],
  ["endpoint/endpoint.rego", "\tinput.now < exception.expires_at\n", ""],
  ["lib/constraints.rego", '\ttype == "min"\n\tis_number(value)\n', '\ttype == "min"\n'],
  ["lib/constraints.rego", "\t_has_listed_type(bound.types, value)\n", ""],
  ["lib/constraints.rego", "\t_adds_no_type(child.bound, parent.bound)\n", ""],
  ["lib/emails.rego", "\t_is_plain(address)\n", ""],
  ["scope/bounds.rego", "\tnot check.constraint.target.scope\n", ""],
  ["scope/bounds.rego", "\tcalls.binds(minimum, position)\n", "\tis_number(position)\n"],
  ["lib/scopes.rego", '[trim_suffix(scope, "/"), "/"]', "[scope]"],
  ["entry/entry.rego", "freshness.verdict", '"pass"'],
])("%s without %j is rejected", async (path, sound, broken) => {
  expect(files.get(path)).toContain(sound);
  const wasm = await buildWasm(new Map(files).set(path, files.get(path).replace(sound, broken)));
  await expect(runMustDeny(wasm)).rejects.toThrow("The policy would weaken a gate");
});

test("a team's weaker gate is held to those cases", async () => {
  const weaker = files.get("depth/depth.rego").replace("\t_within_bound\n", "");
  await expect(compilePolicy(new Map([["depth/depth.rego", weaker]]), DEFAULT_CONFIG)).rejects.toThrow(
    "The policy would weaken a gate",
  );
});

test("a stricter gate is accepted, and reported as a replacement", async () => {
  const stricter = files
    .get("depth/depth.rego")
    .replace("\t_within_bound\n", "\t_within_bound\n\tinput.hop.index < 8\n");
  const { bundle, mustDeny } = await compilePolicy(new Map([["depth/depth.rego", stricter]]), DEFAULT_CONFIG);
  expect(bundle.replaced).toEqual(["depth/depth.rego"]);
  expect(mustDeny).toBeGreaterThan(100);
});
