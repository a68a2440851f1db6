import type { Static } from "@sinclair/typebox";
import { requireSoundCalls } from "../../core/api/calls.js";
import type { Task, Verdict } from "../../core/api/types.js";
import { schemaChecker } from "../../core/api/validate.js";
import { sha256 } from "../../core/base/encoding.js";
import { InputError } from "../../core/base/errors.js";
import {
  anything,
  closed,
  flag,
  list,
  mapOf,
  number,
  object,
  oneOf,
  optional,
  raw,
  text,
  whole,
} from "../../core/base/schema.js";
import { parseTime } from "../../core/base/time.js";
import { parseYaml } from "../../core/base/yaml-file.js";
import { cardDigest } from "../../core/card/digest.js";
import { toChain, type Chain } from "../../core/chain/chain.js";
import { draftToken } from "../../core/chain/draft.js";
import type { Token } from "../../core/chain/token.js";
import type { Facts, Question } from "../../core/facts/question.js";
import { ListedAgentFact, RevocationFact, StatusFact, type TargetFact } from "../../core/facts/schemas.js";
import { grantedPaths } from "../../core/grant/scope.js";
import { thumbprintOf } from "../../core/keys/verifying-key.js";
import { listOf } from "../../core/policy/engine.js";
import type { Policy } from "../../core/policy/policy.js";
import type { Settings } from "../../core/policy/settings.js";
import { Resolver } from "../../core/resolve/resolver.js";
import { ConfigSchema, type Config } from "../config/schema.js";
import { settingsOf } from "../config/settings.js";
import { NarrowSchema } from "../../core/runtime/config-types.js";

const Proof = object({ by: optional(text()), replayed: optional(flag()), problem: optional(text()) }, closed);

const Case = object(
  {
    name: text(),
    phase: oneOf(["send", "receive", "act"], { default: "act" }),
    // Fixed, so that a case means the same whenever it is run: a Monday at noon.
    at: text({ default: "2027-01-04T12:00:00Z" }),
    client: text({ default: "test-client" }),
    issuer: text({ default: "test-issuer" }),
    principal: text({ default: "test-principal" }),
    grants: list(
      object(
        {
          to: optional(text()),
          scopes: list(text()),
          constraints: NarrowSchema.properties.constraints,
          ctx: optional(mapOf(text())),
          signed_by: optional(oneOf(["issuer", "holder"])),
          claims: optional(mapOf(anything())),
        },
        closed,
      ),
      { minItems: 1 },
    ),
    audience: optional(text()),
    task: raw<Task>({ type: "object", default: { actions: [] } }),
    narrow: optional(NarrowSchema),
    // A `receive` has its sender's proof unless this is null.
    proof: optional(
      raw<{ by?: string; replayed?: boolean; problem?: string } | null>({ ...Proof, type: ["object", "null"] }),
    ),
    caller: optional(object({ user: optional(text()), login: optional(flag()) }, closed)),
    spent: optional(list(object({ hop: whole(), key: text(), amount: number() }, closed))),
    totals: optional(mapOf(number())),
    marks: optional(list(text())),
    approved: optional(list(text())),
    rejected: optional(list(text())),
    listed_agents: optional(list(ListedAgentFact)),
    revocations: optional(list(RevocationFact)),
    statuses: optional(list(StatusFact)),
    target: optional(raw<Partial<Static<typeof TargetFact>>>({ type: "object" })),
    kinds: optional(mapOf(oneOf(["file", "directory", "missing"]))),
    expect: list(text()),
    warnings: optional(list(text())),
    sets_marks: optional(list(text())),
    effective: optional(list(text())),
  },
  closed,
);

const overrides = (
  ["clients", "issuers", "zones", "arguments", "local_agents", "local_hosts", "endpoint_exceptions"] as const
).map((name) => [name, ConfigSchema.properties[name]] as const);

const CaseFile = object(
  {
    version: optional(oneOf([1])),
    config: raw<Partial<Config>>({
      type: "object",
      ...closed,
      properties: Object.fromEntries(overrides.map(([name, schema]) => [name, { ...schema, default: undefined }])),
      default: {},
    }),
    // A place for YAML anchors.
    shared: optional(anything()),
    cases: list(Case, { minItems: 1 }),
  },
  closed,
);

export type Case = Static<typeof Case>;
export type CaseFile = Static<typeof CaseFile>;

const checkTask = schemaChecker("Task");

export function parseCases(name: string, yaml: string): CaseFile {
  const file = parseYaml(name, yaml, CaseFile);
  file.refuse(file.problems);
  return file.value;
}

export const DEFAULT_CONFIG = parseYaml("defaults", "{clients: [], issuers: [{iss: test-issuer}]}", ConfigSchema).value;

/** A client or an issuer that the configuration lacks may do anything, and every agent is local unless the file says otherwise. */
export function settingsForCases({ config, cases }: CaseFile, base: Config): Settings {
  const settings = settingsOf({ ...base, local_agents: ["*"], ...config });
  for (const { client, issuer } of cases) {
    settings.clients[client] ??= { enforcer: true, acts_for: ["*"] };
    settings.issuers[issuer] ??= { principals: ["*"], scopes: null, ctx: {} };
  }
  return settings;
}

/** Stands in for the key of whoever has this name. Nothing is signed. */
const keyOf = (name: string): { kty: string } => ({ kty: "OKP", crv: "Ed25519", x: sha256(name) }) as { kty: string };

function chainOf({ grants, issuer, principal }: Case, now: number): Chain {
  const tokens: Token[] = [];
  for (const [
    hop,
    { to = `agent-${hop}`, scopes, constraints, ctx, signed_by: signedBy, claims },
  ] of grants.entries()) {
    const parent = tokens[hop - 1];
    const signer =
      parent && signedBy !== "issuer"
        ? { alg: "Ed25519", jwk: keyOf(parent.holder) }
        : { alg: "Ed25519", kid: "issuer" };
    const request = {
      signer,
      to: { id: to, jwk: keyOf(to) },
      grant: { scopes, constraints },
      ttl_s: 3600,
      ctx,
      claims,
      iss: issuer,
      sub: principal,
      del_max_depth: parent ? undefined : 16,
    };
    // A grant that lists constraints has those alone, so that a case can drop one.
    const above =
      parent && toChain(tokens.with(-1, constraints ? { ...parent, constraints: [] } : parent), "intersect-v1");
    tokens.push(draftToken(above, request, "intersect-v1", now).token);
  }
  return toChain(tokens, "intersect-v1");
}

/** Judges a case as the service would judge the request that it describes. It reads no disk and no store. */
export async function judgeCase(policy: Policy, example: Case): Promise<Verdict> {
  const now = parseTime(example.at);
  const chain = chainOf(example, now);
  const { client, phase, audience = chain.last.holder, narrow, proof, target, revocations, statuses } = example;
  const question: Question = { client, phase, audience, task: checkTask(example.task), narrow, caller: example.caller };
  requireSoundCalls(question.task);
  const resolver = new Resolver(undefined, Object.keys(policy.settings.zones));
  const { resolutions, opens } = await resolver.resolve(question.task, {
    paths: () => grantedPaths(example.grants.flatMap(({ scopes }) => scopes)),
    walkable: () => [],
  });
  for (const resolution of resolutions) resolution.kinds &&= [example.kinds?.[resolution.named ?? ""] ?? "file"];
  const charges = policy.charges(chain, question, resolutions);
  const spentOn = (hop: number, key: string): string =>
    String(example.spent?.find((entry) => entry.hop === hop && entry.key === key)?.amount ?? 0);
  const noCard = {
    digest: cardDigest({}),
    signed: false,
    advertised: [],
    served: { principal: null, keys: null, interfaces: [] },
    signatures: [],
  };
  const by = proof?.by ?? (phase === "act" ? chain.last.holder : (chain.tokens.at(-2)?.holder ?? chain.root.iss));
  const given = proof === undefined && phase === "receive" ? {} : (proof ?? undefined);
  const facts: Facts = {
    now,
    resolutions,
    opens,
    proof:
      given &&
      (given.problem === undefined
        ? { key: thumbprintOf(keyOf(by)), issuer_key: by === chain.root.iss, replayed: given.replayed ?? false }
        : { problem: given.problem }),
    listed_agents: example.listed_agents,
    revocations,
    statuses,
    target: target && {
      url: null,
      host: URL.parse(target.url ?? "")?.hostname,
      ...target,
      card: { ...noCard, ...target.card },
    },
    marks: example.marks ?? [],
    approval: {
      live: (["approved", "rejected"] as const).flatMap((status) => {
        const rules = example[status]?.toSorted();
        return rules ? [{ id: status, status, rules, answered_by: "test-approver" }] : [];
      }),
      pending_under_root: 0,
      showable: true,
    },
  };
  const draws = policy.limits(chain, question, facts);
  const totals = new Map(Object.entries(example.totals ?? {}));
  const drawnOn = listOf(draws).map(({ account, entries }) => [account, entries[0]?.code ?? ""] as const);
  const unused = [...totals.keys()].find((code) => !drawnOn.some(([, drawn]) => drawn === code));
  if (unused !== undefined && Array.isArray(draws))
    throw new InputError(`totals has ${unused}, and no limit has that code`);
  facts.spent = Object.fromEntries([
    ...listOf(charges).map(({ account, budget }) => [account, spentOn(budget.hop, budget.key)] as const),
    ...drawnOn.map(([account, code]) => [account, String(totals.get(code) ?? 0)] as const),
  ]);
  return policy.judge(chain, question, facts, charges, draws);
}
