import { LRUCache } from "lru-cache";
import { sha256 } from "../../core/base/encoding.js";
import { quote } from "../../core/base/errors.js";
import { isRecord } from "../../core/base/json.js";
import { lineageOf } from "../../core/chain/chain.js";
import { actionForm } from "../../core/grant/scope.js";
import { jcs } from "../../core/keys/jcs.js";
import { refusalOf, type Refusal } from "../client/errors.js";
import type { GuardedTask } from "../client/task.js";
import type { Denial } from "../guard/denial.js";
import { scopesOf, type Tool } from "../guard/tool-spec.js";
import type { AllowedCall, Cancellation, ToolGuard } from "../guard/tool.js";
import type { Members } from "./messages.js";

export const refusedCall = (code: string, message: string): Refusal =>
  refusalOf(undefined, [{ code, gate: "scope", message }]);

const fold = (name: string): string => name.toUpperCase().toLowerCase();

/** Some servers, such as those in Go, match names in any case: they would open `Path` where `path` was judged. */
export function findTwins(names: readonly string[]): [string, string] | undefined {
  const seen = new Map<string, string>();
  for (const name of names) {
    const twin = seen.get(fold(name));
    if (twin !== undefined && twin !== name) return [twin, name];
    seen.set(fold(name), name);
  }
  return undefined;
}

function findTwinsIn(value: unknown): [string, string] | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  let twins = isRecord(value) ? findTwins(Object.keys(value)) : undefined;
  for (const member of Object.values(value)) twins ??= findTwinsIn(member);
  return twins;
}

function requireOneSpelling({ resources, omit }: Tool, args: Members): void {
  const judged = Object.entries(args).filter(([name]) => !omit.includes(name));
  const twins =
    findTwins([...resources.map(({ name }) => name), ...Object.keys(args)]) ??
    findTwinsIn(judged.map(([, value]) => value));
  if (twins)
    throw refusedCall(
      "unresolvable",
      `The names ${quote(twins[0])} and ${quote(twins[1])} differ only in case, and a server may take either; use one`,
    );
}

/** One round of a call. A server that answers `input_required` gets the same call again, with the state that it gave. */
export interface Round {
  tasks: GuardedTask[];
  tool: Tool;
  args: Members;
}

function keyOf({ tasks, tool, args }: Round, state: unknown): string {
  const authorities = tasks.map(({ chain, context, narrow }) => [lineageOf(chain), context, narrow]);
  return sha256(jcs([authorities, tool.name, args, state]));
}

/** Judges calls, each once however many rounds it takes. */
export class Calls {
  readonly #interrupted = new LRUCache<string, AllowedCall>({
    ttl: 3_600_000,
    maxSize: 64 << 20,
    sizeCalculation: ({ args }) => JSON.stringify(args).length + 1000,
  });

  constructor(private readonly tools: ToolGuard) {}

  /** `retry` is given if the request says that it is a further round. */
  async judge(
    round: Round,
    retry: { state: unknown } | undefined,
    cancel?: Cancellation,
  ): Promise<AllowedCall | Denial> {
    const { tasks, tool, args } = round;
    const key = retry && keyOf(round, retry.state);
    const allowed = key === undefined ? undefined : this.#interrupted.get(key);
    if (allowed) this.#interrupted.delete(key as string);
    try {
      requireOneSpelling(tool, args);
      if (allowed && (await this.areUsable(tasks, scopesOf(tool)))) return allowed;
    } catch (error) {
      return this.tools.deny(tool.name, error);
    }
    return this.tools.judgeUnderEach(tasks, tool, args, cancel);
  }

  /** Those of `scopes` that every one of the tasks could use. */
  async usable(tasks: GuardedTask[], scopes: string[]): Promise<string[]> {
    const each = await Promise.all(tasks.map((task) => this.tools.usable(task, scopes)));
    return scopes.filter((scope) => each.every((usable) => usable.includes(scope)));
  }

  async areUsable(tasks: GuardedTask[], scopes: string[]): Promise<boolean> {
    return (await this.usable(tasks, scopes)).length === scopes.length;
  }

  /** Lets one further round through without a second debit. A file may have become a link by then, so it is judged anew. */
  expectRetry(round: Round, allowed: AllowedCall, state: unknown): void {
    if (scopesOf(round.tool).some((scope) => actionForm(scope) === "file")) return;
    this.#interrupted.set(keyOf(round, state), allowed);
  }
}
