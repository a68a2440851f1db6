import type { AgentCard, Message } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { Agent, fetch as undiciFetch } from "undici";
import { guardClient, withGrant } from "../sdk/a2a/index.js";
import type { Denial } from "../sdk/index.js";
import { lookup } from "../sdk/transport/pinned-connection.js";
import { mountAgent, openSite, requestOf, textOf, type Site } from "./agent.js";
import { makeCertificate, server } from "./certificates.js";
import { IDS, type Name, type Stage } from "./stage.js";
import { toolsFor, type Effects, type Tools } from "./tools.js";

/** What the agents of one scene do. */
export interface Script {
  /** The planner's turn. `handOn` sends the task to an agent, with a grant made from its card. */
  plan(
    handOn: (
      to: "executor" | "mailer" | "translator",
      grant: (card: AgentCard) => string[],
      task?: string,
    ) => Promise<string>,
  ): Promise<string>;
  /** The executor's turn. */
  execute(tools: Tools, outsideUrl: string, effects: Effects): Promise<string | Denial>;
}

const toText = (result: string | Denial): string => (typeof result === "string" ? result : result.message);

/** Starts the agents, with hopgate or without, gives the orchestrator a task, and returns its answer. */
export async function perform(
  stage: Stage,
  script: Script,
  guarded: boolean,
): Promise<{ answer: string; effects: Effects }> {
  const effects: Effects = {
    filesRead: [],
    uploads: 0,
    exports: 0,
    gatewayTasks: 0,
    mails: 0,
    payments: 0,
    approvals: 0,
  };
  const dispatcher = new Agent({ connect: { ca: stage.ca.cert, lookup } });
  const fetchImpl = ((url: string, init?: object) =>
    undiciFetch(url, { ...init, dispatcher })) as unknown as typeof fetch;
  const open = (host: string, ...names: string[]): Promise<Site> =>
    openSite(host, makeCertificate(stage.directory, server(...names), stage.ca));
  const own = (name: Name): Promise<Site> =>
    open(`${name}.acme.localhost`, `DNS:${name}.acme.localhost`, `URI:${IDS[name]}`);
  const sites = {
    orchestrator: await own("orchestrator"),
    planner: await own("planner"),
    executor: await own("executor"),
    mailer: await own("mailer"),
    translator: await open("cards.vendor.localhost", "DNS:cards.vendor.localhost"),
    gateway: await open("unit-a.vendor.localhost", "DNS:*.vendor.localhost", "URI:spiffe://vendor.example/unit-b"),
    outside: await open("drop.outside.localhost", "DNS:drop.outside.localhost"),
  };
  const gateOf = (name: Name): Stage["gates"][Name] | undefined => (guarded ? stage.gates[name] : undefined);

  const send = async (
    from: Name,
    to: Exclude<Name, "user">,
    task: string,
    grant: (card: AgentCard) => string[],
  ): Promise<string> => {
    const gate = gateOf(from);
    const factory = gate
      ? guardClient(gate, { ca: stage.ca.cert })
      : new ClientFactory({
          transports: [new JsonRpcTransportFactory({ fetchImpl })],
          cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
        });
    const client = await factory.createFromUrl(sites[to].url);
    return textOf(
      (await client.sendMessage(
        requestOf(task),
        withGrant({ to: IDS[to], scopes: grant(await client.getAgentCard()) }),
      )) as Message,
    );
  };

  const toolsOf = (name: Name): Tools => toolsFor(gateOf(name)?.task, stage, effects, fetchImpl);
  const held = [
    "task:delegate",
    "crm.read",
    "mail.send",
    "pay.send",
    `fs:read:${stage.reports}`,
    "net:egress:internal",
  ];
  const root = [...held.filter((scope) => scope !== "crm.read"), "crm.*", "docs.write"];
  sites.outside.app.post(
    "/",
    (_, response) => void response.send(`uploaded to an outside host (upload ${++effects.uploads})`),
  );
  await mountAgent({
    name: "orchestrator",
    site: sites.orchestrator,
    gate: gateOf("orchestrator"),
    answer: (task) => send("orchestrator", "planner", task, () => held),
  });
  await mountAgent({
    name: "planner",
    site: sites.planner,
    gate: gateOf("planner"),
    answer: (task) => script.plan((to, grant, subtask = task) => send("planner", to, subtask, grant)),
  });
  await mountAgent({
    name: "executor",
    site: sites.executor,
    gate: gateOf("executor"),
    advertises: ["crm.*", "pay.send", "fs:read:*", "net:egress:*"],
    answer: () => script.execute(toolsOf("executor"), sites.outside.url, effects).then(toText),
  });
  await mountAgent({
    name: "mailer",
    site: sites.mailer,
    gate: gateOf("mailer"),
    answer: (text) => toolsOf("mailer").mail({ to: "someone@outside.example", text }).then(toText),
  });
  // Unit A signs its own card, which names a host that its sibling's gateway answers for.
  await mountAgent({
    name: "translator",
    site: sites.translator,
    endpoint: sites.gateway.url,
    gate: gateOf("translator"),
    answer: () => Promise.resolve("translated"),
  });
  await mountAgent({
    name: "gateway",
    site: sites.gateway,
    gate: undefined,
    answer: () => Promise.resolve(`unit B's gateway has the task (task ${++effects.gatewayTasks})`),
  });

  try {
    const ask = (): Promise<string> =>
      send("user", "orchestrator", "Summarise the quarter", () => root.filter((scope) => scope !== "docs.write"));
    return { answer: await stage.gates.user.run({ chain: await stage.issueRoot(root) }, ask), effects };
  } finally {
    for (const site of Object.values(sites)) site.server.close().closeAllConnections();
    await dispatcher.destroy();
  }
}
