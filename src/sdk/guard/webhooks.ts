import type { Action } from "../../core/api/types.js";
import { messageOf, quote } from "../../core/base/errors.js";
import { isStringArray } from "../../core/base/json.js";
import { normalHostPattern } from "../../core/grant/host.js";
import { resolveHost } from "../../core/resolve/host.js";
import type { AgentClient } from "../client/agent-client.js";
import { refusalOf } from "../client/errors.js";
import { actRequest, type GuardedTask } from "../client/task.js";

export interface Webhook {
  /** Spelt so that every parser finds the host that was judged. */
  url: string;
  /** What the chain must grant. Undefined for a host that the agent's owner has listed. */
  action: Action | undefined;
}

/** A push notification sends a task's results to a URL of the sender's choosing, so it is an egress like any other. */
export class Webhooks {
  readonly #listed: Set<string>;

  constructor(
    private readonly client: AgentClient,
    hosts: unknown = [],
  ) {
    if (!isStringArray(hosts)) throw new TypeError("webhookHosts must be an array of hosts");
    this.#listed = new Set(hosts.map(listedHost));
  }

  read(given: string): Webhook {
    try {
      if (!/^https?:\/\//i.test(given)) throw new Error("it is not an http or https URL");
      const { host } = resolveHost(given, new Set());
      const { href, origin } = new URL(given);
      return { url: href, action: this.#listed.has(host) ? undefined : { scope: "net:egress", resource: origin } };
    } catch (error) {
      throw refusalOf(undefined, [
        { code: "unresolvable", message: `The push notification's URL cannot be used: ${messageOf(error)}` },
      ]);
    }
  }

  /** The URL to store, if the chain of the task's last message lets this agent reach it. */
  async admitLater(task: GuardedTask | undefined, given: string): Promise<string> {
    const { url, action } = this.read(given);
    if (!action) return url;
    if (!task)
      throw refusalOf("DelegationUnprovable", [
        {
          code: "chain_incomplete",
          message: "This process does not have the task's chain; give the webhook with a message",
        },
      ]);
    await this.client.enforce(actRequest(this.client.agent.id, task, [action]), task);
    return url;
  }
}

export function listedHost(text: string): string {
  const host = text.includes("*") ? undefined : normalHostPattern(text);
  if (host === undefined)
    throw new TypeError(`${quote(text)} in webhookHosts is not one host, with no scheme, port or *`);
  return host;
}
