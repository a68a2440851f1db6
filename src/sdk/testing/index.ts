import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Constraint, Context, Jwk, LoggedDecision, RevocationRequest } from "../../core/api/types.js";
import { parseWithoutVerifying } from "../../core/chain/chain.js";
import { generateKey, publicKey } from "../../core/keys/signing-key.js";
import { loadConfig } from "../../service/config/load.js";
import { createLogger } from "../../core/runtime/logger.js";
import { hashToken } from "../../service/trust/clients.js";
import { serve } from "../../service/workers/serve.js";
import type { AgentIdentity } from "../client/agent-client.js";
import { Connection } from "../client/connection.js";
import { PooledHttp } from "../client/pooled-http.js";
import { refuseUnknownOptions } from "../client/options.js";
import type { GuardedTask } from "../client/task.js";
import { Hopgate } from "../hopgate.js";
import { issue } from "../mint/mint.js";
import type { RunningTask } from "../tools/running-task.js";

const ISSUER = "https://issuer.test";

export interface TestServiceOptions {
  /** The name of the agent under test. */
  agent?: string;
  /** Your own rules, as in `policy_dir`. Compiling them needs `opa`. */
  policyDir?: string;
  /** Further settings, as the configuration has them, such as `zones`. Paths in them must be absolute. */
  config?: Record<string, unknown>;
}

export interface TestGrant {
  scopes: string[];
  constraints?: Constraint[];
  /** It is pinned, and is the task's context. */
  ctx?: Context;
  principal?: string;
  ttlSeconds?: number;
}

export interface TestService {
  /** For code that makes its own `new Hopgate(...)`. */
  readonly options: { url: string; token: string; agent: AgentIdentity };
  readonly gate: Hopgate;
  /** Signs a root for the agent, and gives a task to pass to `gate.run`. */
  grant(grant: TestGrant): Promise<GuardedTask>;
  /** Runs `work` in a new task of `gate`'s. */
  run<T>(grant: TestGrant, work: (task: RunningTask) => T): Promise<Awaited<T>>;
  /** Without a selector, revokes every chain that has been granted, and none that is granted later. */
  revoke(selector?: RevocationRequest): Promise<void>;
  /** Every decision so far, oldest first. */
  decisions(): Promise<LoggedDecision[]>;
  /** Stops the service, and removes all that it stored. */
  close(): Promise<void>;
}

function configOf({ policyDir, config }: TestServiceOptions, token: string, issuerKey: Jwk): object {
  return {
    filesystem_roots: ["/"],
    local_agents: ["*"],
    policy_dir: policyDir === undefined ? undefined : resolve(policyDir),
    ...config,
    listen: "127.0.0.1:0",
    workers: 1,
    clients: [
      { id: "test", token_sha256: hashToken(token), roles: ["decide", "admin"], enforcer: true, acts_for: ["*"] },
    ],
    issuers: [{ iss: ISSUER, jwks: { keys: [publicKey(issuerKey)] } }],
  };
}

async function allDecisions(admin: Connection): Promise<LoggedDecision[]> {
  const newestFirst: LoggedDecision[] = [];
  let query = "";
  do {
    const page = (await admin.call("GET", `/v1/decisions${query}`)) as { decisions: LoggedDecision[]; next?: string };
    newestFirst.push(...page.decisions);
    query = page.next ? `?cursor=${encodeURIComponent(page.next)}` : "";
  } while (query);
  return newestFirst.reverse();
}

/** Starts the real service in this process, on a free loopback port, with a new issuer, client and store. */
export async function startTestService(options: TestServiceOptions = {}): Promise<TestService> {
  refuseUnknownOptions("startTestService", options, ["agent", "policyDir", "config"]);
  const fixed = [
    "listen",
    "workers",
    "clients",
    "issuers",
    "state_dir",
    "store",
    "store_env",
    "store_file",
    "store_id",
  ];
  const clash = fixed.find((name) => name in (options.config ?? {}));
  if (clash) throw new TypeError(`startTestService sets ${clash} itself; leave it out of config`);
  const token = randomBytes(24).toString("base64url");
  const issuerKey = await generateKey();
  const agent = { id: options.agent ?? "spiffe://test/agent", key: await generateKey() };
  const directory = mkdtempSync(join(tmpdir(), "hopgate-testing-"));
  const removeFiles = (): void => rmSync(directory, { recursive: true, force: true });
  const start = async (): ReturnType<typeof serve> => {
    const file = join(directory, "hopgate.json");
    writeFileSync(file, JSON.stringify(configOf(options, token, issuerKey)));
    return serve(loadConfig(file), createLogger("error"));
  };
  const server = await start().catch((error: unknown) => {
    removeFiles();
    throw error;
  });

  const link = { url: server.url, token, agent };
  const gate = new Hopgate(link);
  const admin = new Connection(link, PooledHttp);
  const unrevoked: string[] = [];
  const grant = async (wanted: TestGrant): Promise<GuardedTask> => {
    refuseUnknownOptions("a test's grant", wanted, ["scopes", "constraints", "ctx", "principal", "ttlSeconds"]);
    const chain = await issue({ principal: "acct:tester@test", ...wanted, key: issuerKey, issuer: ISSUER, to: agent });
    unrevoked.push(parseWithoutVerifying(chain).root.jti);
    return { chain, id: randomUUID(), context: wanted.ctx };
  };
  let closing: Promise<void> | undefined;
  return {
    options: link,
    gate,
    grant,
    async run<T>(wanted: TestGrant, work: (task: RunningTask) => T): Promise<Awaited<T>> {
      return await gate.run(await grant(wanted), () => work(gate.task as RunningTask));
    },
    async revoke(selector) {
      const selectors = selector ? [selector] : unrevoked.splice(0).map((jti) => ({ issuer: ISSUER, jti }));
      for (const one of selectors) await admin.call("POST", "/v1/revocations", one);
    },
    decisions: () => allDecisions(admin),
    close() {
      closing ??= Promise.all([gate.close(), admin.close()])
        .then(() => server.stop())
        .finally(removeFiles);
      return closing;
    },
  };
}
