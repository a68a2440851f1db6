import { createHash } from "node:crypto";
import type { Message, Task } from "@a2a-js/sdk";
import { InvalidAgentResponseError, RequestMalformedError, TaskNotFoundError } from "@a2a-js/sdk/errors";
import type { ServerCallContext } from "@a2a-js/sdk/server";
import { sha256 } from "../../core/base/encoding.js";
import type { Progress } from "../../sdk/a2a/progress.js";
import type { Owners } from "../tasks/owners.js";
import type { Revision } from "./answers.js";

const MAX_ID_LENGTH = 256;
/** 132 bits of a hash, where the guard's own name for an owner is four times as long. */
const OWNER_LENGTH = 22;

/** Agents' stores want a UUID, or at most its 36 characters. */
function derivedUuid(owner: string, contextId: string): string {
  const hex = createHash("sha256").update(`${owner} ${contextId}`).digest("hex");
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}

/** The agent's tasks and contexts as one owner may see them. */
export class OwnerView {
  readonly #owner: string;

  constructor(
    private readonly owners: Owners,
    { user }: ServerCallContext,
  ) {
    this.#owner = sha256(user?.userName ?? "").slice(0, OWNER_LENGTH);
  }

  get taskCount(): number {
    return this.owners.tasksOf(this.#owner);
  }

  has({ id }: Pick<Task, "id">): boolean {
    return this.owners.of("task", id)?.owner === this.#owner;
  }

  requireTask(id: string): void {
    if (!this.has({ id })) throw new TaskNotFoundError("Task not found");
  }

  /** An agent keeps its memory by context. One that the caller names, and was not given, gets an id of its owner's own. */
  agentContextOf(contextId: string): string {
    if (contextId.length > MAX_ID_LENGTH)
      throw new RequestMalformedError(`contextId is longer than ${MAX_ID_LENGTH} characters`);
    const isOwn = contextId === "" || this.owners.of("context", contextId)?.owner === this.#owner;
    return isOwn ? contextId : derivedUuid(this.#owner, contextId);
  }

  /** The message as the agent may have it. */
  toAgent(message: Message): Message {
    if (message.taskId !== "") this.requireTask(message.taskId);
    const contextId = this.agentContextOf(message.contextId);
    if (contextId !== message.contextId)
      this.owners.claim("context", contextId, { owner: this.#owner, alias: message.contextId });
    // The A2A SDK too leaves out a referenced task that it does not find.
    return { ...message, contextId, referenceTaskIds: message.referenceTaskIds.filter((id) => this.has({ id })) };
  }

  /** Takes what an answer names. A context that the agent shares among its callers stays with the first. */
  claim({ taskId, contextId }: Progress): void {
    const ownership = { owner: this.#owner };
    if (Math.max(taskId.length, contextId.length) > MAX_ID_LENGTH)
      throw new InvalidAgentResponseError(`The agent's ids are longer than ${MAX_ID_LENGTH} characters`);
    if (taskId !== "" && !this.owners.claim("task", taskId, ownership))
      throw new InvalidAgentResponseError("The agent answered with a task that is another caller's");
    if (contextId !== "") this.owners.claim("context", contextId, ownership);
  }

  /** Gives each context the name that its owner knows. */
  readonly toOwner: Revision = ({ contextId }) => {
    const known = this.owners.of("context", contextId);
    return known?.owner === this.#owner && known.alias !== undefined ? { contextId: known.alias } : {};
  };
}
