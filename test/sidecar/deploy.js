// An agent on the official SDK that knows nothing of hopgate, behind a sidecar, with a guarded caller in front.
import { randomUUID } from "node:crypto";
import { callerOf, startAgent } from "../kit/agents.js";
import { afterThisTest } from "../kit/lifecycle.js";
import { Sidecar } from "../kit/sidecar.js";

export const LOOPBACK = "net:egress:127.0.0.1";

export function startSidecar(service, agentUrl, config, env) {
  const sidecar = new Sidecar(service, agentUrl, config);
  afterThisTest(() => sidecar.stop(process.env.NODE_V8_COVERAGE ? "SIGTERM" : "SIGKILL"));
  return sidecar.start(env);
}

/** The agent works on a message that is sent with `begin` until `finish` is called. Meanwhile the test makes its calls. */
export async function deploy(service, config, { work = () => "done", env, ...agentOptions } = {}) {
  const held = new Map();
  const agent = await startAgent(undefined, {
    work(given) {
      const { userMessage, context } = given.request;
      const arrive = held.get(userMessage.parts[0].content.value);
      if (!arrive) return work(given);
      return new Promise((end) => arrive({ baggage: context.state.get("headers").baggage, end }));
    },
    ...agentOptions,
  });
  const sidecar = await startSidecar(service, agent.url, config, env);
  const caller = await callerOf(service, sidecar);
  async function begin(scopes, grant, members, from = caller) {
    const text = randomUUID();
    const arrived = new Promise((arrive) => held.set(text, arrive));
    const answer = from.send({ scopes, ...grant }, { ...members, text });
    const { baggage, end } = await Promise.race([arrived, answer.then(() => arrived)]);
    answer.catch(() => undefined);
    return { headers: { baggage }, handle: baggage.split("=")[1], answer, finish: () => (end("done"), answer) };
  }
  return { agent, sidecar, caller, begin };
}
