import { createHmac, timingSafeEqual } from "node:crypto";
import type { Jwk } from "../../core/api/types.js";
import { toBase64url } from "../../core/base/encoding.js";
import { now } from "../../core/base/time.js";
import type { GuardedTask } from "../../sdk/client/task.js";
import { listedHost } from "../../sdk/guard/webhooks.js";
import { isPrivateAddress } from "./addresses.js";
import type { Destinations } from "./destinations.js";
import type { EgressGuard } from "./egress-guard.js";

export const PUSH_PATH = "/push";
const LIFETIME_S = 7 * 86_400;

export interface Webhook {
  url: string;
  /** The private addresses that it may lead to, or null for any, if its host is in `webhook_hosts`. */
  granted: string[] | null;
  /** Its owner speaks A2A 0.3. */
  isLegacy: boolean;
  exp: number;
}

/**
 * An agent pushes a task's result after the task has ended, when the proxy would refuse it. So it is given a URL of the
 * sidecar's that leads to that one webhook. The URL holds all that is known of it, and outlasts a restart.
 */
export class PushUrls {
  readonly #listed: Set<string>;

  constructor(
    private readonly outboundUrl: string,
    private readonly key: Jwk,
    webhookHosts: string[],
    private readonly destinations: Destinations,
    private readonly egress: EgressGuard,
  ) {
    this.#listed = new Set(webhookHosts.map(listedHost));
  }

  /** For a URL whose host the guard has allowed. Throws if it leads only to addresses that the task is not granted. */
  async seal(given: string, task: GuardedTask, isLegacy: boolean): Promise<string> {
    const url = new URL(given);
    const found = await this.destinations.find(url);
    const allowed = this.#listed.has(url.hostname) ? undefined : await this.egress.requireGranted([task], found);
    const granted = allowed?.addresses.filter(isPrivateAddress) ?? null;
    const sealed = toBase64url(
      JSON.stringify({ url: given, granted, isLegacy, exp: Math.floor(now()) + LIFETIME_S } satisfies Webhook),
    );
    return `${this.outboundUrl}${PUSH_PATH}/${sealed}.${this.#macOf(sealed)}`;
  }

  /** Undefined unless `seal` made it. */
  open(url: string): Webhook | undefined {
    const [, sealed, mac] = /\/([\w-]+)\.([\w-]{43})$/.exec(url) ?? [];
    if (!sealed || !mac || !timingSafeEqual(Buffer.from(mac), Buffer.from(this.#macOf(sealed)))) return undefined;
    return JSON.parse(Buffer.from(sealed, "base64url").toString()) as Webhook;
  }

  #macOf(sealed: string): string {
    return createHmac("sha256", `hopgate push ${this.key.d as string}`)
      .update(sealed)
      .digest("base64url");
  }
}
