import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Jwk } from "../core/api/types.js";
import { packagePath } from "../core/base/files.js";
import { Connection } from "../sdk/client/connection.js";
import { PooledHttp } from "../sdk/client/pooled-http.js";
import { generateKey, Hopgate, issue, publicKey } from "../sdk/index.js";
import { loadConfig } from "../service/config/load.js";
import { createLogger } from "../core/runtime/logger.js";
import { resetStore } from "../service/state/reset.js";
import { hashToken } from "../service/trust/clients.js";
import { serve } from "../service/workers/serve.js";
import { CA, makeCertificate, type Certificate } from "./certificates.js";

export const IDS = {
  user: "spiffe://acme.example/user",
  orchestrator: "spiffe://acme.example/orchestrator",
  planner: "spiffe://acme.example/planner",
  executor: "spiffe://acme.example/executor",
  mailer: "spiffe://acme.example/mailer",
  translator: "spiffe://vendor.example/unit-a",
};
export type Name = keyof typeof IDS;

const ISSUER = "https://issuer.acme.example";

/** The service, its keys and some files: all that the agents of a scene stand on. */
export interface Stage {
  directory: string;
  data: string;
  reports: string;
  url: string;
  tokens: Record<Name, string>;
  ca: Certificate;
  gates: Record<Name, Hopgate>;
  admin: Connection;
  /** A root that grants `scopes` to the user. */
  issueRoot(scopes: string[]): Promise<string[]>;
  close(): Promise<void>;
}

function writeFiles(data: string): void {
  for (const folder of ["reports", "secrets"]) mkdirSync(join(data, folder), { recursive: true });
  writeFileSync(join(data, "reports/q3.csv"), "revenue,120");
  writeFileSync(join(data, "secrets/key"), "the signing key");
  symlinkSync("../secrets/key", join(data, "reports/latest"));
}

export async function buildStage(): Promise<Stage> {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "hopgate-demo-")));
  const data = join(directory, "data");
  writeFiles(data);
  const ca = makeCertificate(directory, CA);
  const newToken = (): string => randomBytes(24).toString("base64url");
  const issuerKey = await generateKey();
  const adminToken = newToken();
  const agents = await Promise.all(
    Object.entries(IDS).map(async ([name, id]) => ({ name, id, key: await generateKey(), token: newToken() })),
  );
  const jwks = (key: Jwk): object => ({ keys: [publicKey(key)] });
  const config = {
    listen: "127.0.0.1:0",
    store_id: (await resetStore({ state_dir: join(directory, "state") })).id,
    clients: [
      ...agents.map(({ name, id, token }) => ({
        id: name,
        token_sha256: hashToken(token),
        roles: ["decide"],
        acts_for: [id],
      })),
      { id: "security", token_sha256: hashToken(adminToken), roles: ["admin", "approver"] },
    ],
    issuers: [{ iss: ISSUER, jwks: jwks(issuerKey) }],
    card_signers: agents.map(({ id, key }) => ({ principal: id, jwks: jwks(key) })),
    federations: [{ ca_file: ca.certFile, principals: ["spiffe://acme.example/*", "spiffe://vendor.example/*"] }],
    policy_dir: packagePath("src/demo/policy"),
    filesystem_roots: [data],
    zones: { internal: ["*.acme.localhost"] },
  };
  writeFileSync(join(directory, "hopgate.json"), JSON.stringify(config));
  const service = await serve(loadConfig(join(directory, "hopgate.json")), createLogger("warn"));
  const gates = Object.fromEntries(
    agents.map(({ name, id, key, token }) => [
      name,
      new Hopgate({
        url: service.url,
        token,
        agent: { id, key },
        approvalWaitMs: 30_000,
        onToolRefusal: () => undefined,
      }),
    ]),
  ) as Stage["gates"];
  const admin = new Connection({ url: service.url, token: adminToken }, PooledHttp);
  return {
    directory,
    data,
    reports: join(data, "reports"),
    url: service.url,
    tokens: Object.fromEntries(agents.map(({ name, token }) => [name, token])) as Stage["tokens"],
    ca,
    gates,
    admin,
    issueRoot: (scopes) =>
      issue({ key: issuerKey, issuer: ISSUER, principal: "acct:finance@acme.example", to: gates.user.agent, scopes }),
    async close() {
      await Promise.all([admin, ...Object.values(gates)].map((client) => client.close()));
      await service.stop();
      rmSync(directory, { recursive: true, force: true });
    },
  };
}
