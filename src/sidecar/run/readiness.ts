import { isDeepStrictEqual } from "node:util";
import type { AgentCard } from "@a2a-js/sdk";
import { messageOf, Unavailable } from "../../core/base/errors.js";
import { DecisionUnavailable } from "../../sdk/client/errors.js";
import { fetchAgentCard } from "../a2a/agent-link.js";
import type { SidecarParts } from "./parts.js";

/** Anyone may ask, so an answer is kept for this long. */
const REUSE_MS = 1000;

/** Whether a task that came now could be judged and done. The causes go to the log, since anyone may ask. */
export class Readiness {
  #card: AgentCard | undefined;
  #isStopping = false;
  #latest: Promise<string | undefined> | undefined;
  readonly #lastSaid = new Map<string, string | undefined>();

  constructor(private readonly parts: SidecarParts) {}

  serving(card: AgentCard): void {
    this.#card = card;
  }

  stop(): void {
    this.#isStopping = true;
  }

  async require(): Promise<void> {
    if (this.#isStopping) throw new Unavailable("The sidecar is stopping");
    if (!this.#card) throw new Unavailable("The agent has not started");
    this.#latest ??= this.#check().finally(() => {
      setTimeout(() => {
        this.#latest = undefined;
      }, REUSE_MS).unref();
    });
    const problem = await this.#latest;
    if (problem !== undefined) throw new Unavailable(problem);
  }

  /** An empty chain is always refused, which shows that the service is up and takes the token. */
  async checkService(): Promise<DecisionUnavailable | undefined> {
    const error: unknown = await this.parts.gate.toolGuard
      .requireInForce({ chain: [] })
      .catch((thrown: unknown) => thrown);
    const outage = error instanceof DecisionUnavailable ? error : undefined;
    this.#say("the service gives no decisions", outage?.message);
    return outage;
  }

  async #check(): Promise<string | undefined> {
    const [outage, isAgentUp] = await Promise.all([this.checkService(), this.#checkAgent()]);
    if (outage) return "The service gives no decisions";
    return isAgentUp ? undefined : "The agent does not answer";
  }

  async #checkAgent(): Promise<boolean> {
    try {
      const card = await fetchAgentCard(this.parts.config.agent.url);
      const isSame = isDeepStrictEqual({ ...card, signatures: [] }, { ...this.#card, signatures: [] });
      this.#say("the agent's card has changed", isSame ? undefined : "restart the sidecar to serve it");
      this.#say("the agent does not answer", undefined);
      return true;
    } catch (error) {
      this.#say("the agent does not answer", messageOf(error));
      return false;
    }
  }

  /** Each cause is logged when it begins. */
  #say(what: string, cause: string | undefined): void {
    if (cause !== undefined && cause !== this.#lastSaid.get(what)) this.parts.reporter.logger.warn({ cause }, what);
    this.#lastSaid.set(what, cause);
  }
}
