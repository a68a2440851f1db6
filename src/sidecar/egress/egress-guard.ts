import { isIP } from "node:net";
import { refusalOf } from "../../sdk/client/errors.js";
import type { GuardedTask } from "../../sdk/client/task.js";
import type { Denial } from "../../sdk/guard/denial.js";
import type { Tool } from "../../sdk/guard/tool-spec.js";
import type { Cancellation, ToolGuard } from "../../sdk/guard/tool.js";
import { asHost, isPrivateAddress, withoutBrackets } from "./addresses.js";
import type { Destination, Destinations } from "./destinations.js";

export const EGRESS = "The request";

const toolOf = (as?: "address"): Tool => ({
  name: EGRESS,
  scope: undefined,
  resources: [{ name: "url", uses: [{ scope: "net:egress", as }], optional: false, expands: false }],
  omit: [],
});
const [TO_HOST, TO_PRIVATE_ADDRESS] = [toolOf(), toolOf("address")];

/** Says where a request may connect. A private address needs a grant of its own, also when a name leads to it. */
export class EgressGuard {
  constructor(
    readonly tools: ToolGuard,
    private readonly destinations: Destinations,
  ) {}

  /** Each task pays for one call. The name is judged before it is looked up, since a look-up can carry data out too. */
  admit(tasks: readonly GuardedTask[], url: URL, cancel?: Cancellation): Promise<Destination | Denial> {
    return this.#judge(tasks, url, () => this.destinations.find(url), cancel);
  }

  /** The same for a connection that is open already. */
  admitTo(tasks: readonly GuardedTask[], destination: Destination): Promise<Destination | Denial> {
    return this.#judge(tasks, destination.url, () => Promise.resolve(destination));
  }

  /** Throws if a chain has expired, or it or its egress has been revoked. It spends nothing. */
  async requireInForce(tasks: readonly GuardedTask[]): Promise<void> {
    await Promise.all(tasks.map((task) => this.tools.usable(task, ["net:egress"])));
  }

  /** The destination without the private addresses that some task is not granted. Throws if none is left. It spends nothing. */
  async requireGranted(tasks: readonly GuardedTask[], destination: Destination): Promise<Destination> {
    const asked = destination.addresses.filter(isPrivateAddress).map(asHost);
    if (asked.length === 0) return destination;
    const granted = await Promise.all(tasks.map((task) => this.tools.reachable(task, asked)));
    const isAllowed = (address: string): boolean =>
      !isPrivateAddress(address) || granted.every((hosts) => hosts.includes(asHost(address)));
    const addresses = destination.addresses.filter(isAllowed);
    if (addresses.length > 0) return { ...destination, addresses };
    const message = `${destination.url.hostname} leads to the private address ${asked[0]}, which must be granted itself, or by a zone`;
    throw refusalOf(undefined, [{ code: "scope_not_granted", gate: "scope", message }]);
  }

  async #judge(
    tasks: readonly GuardedTask[],
    url: URL,
    find: () => Promise<Destination>,
    cancel?: Cancellation,
  ): Promise<Destination | Denial> {
    const host = withoutBrackets(url.hostname);
    const tool = isIP(host) && isPrivateAddress(host) ? TO_PRIVATE_ADDRESS : TO_HOST;
    const call = await this.tools.judgeUnderEach(tasks, tool, { url: url.href }, cancel);
    if ("denied" in call) return call;
    try {
      const destination = await find();
      return isIP(host) ? destination : await this.requireGranted(tasks, destination);
    } catch (error) {
      return this.tools.deny(EGRESS, error);
    }
  }
}
