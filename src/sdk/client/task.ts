import type { Action, Context, DecideRequest, Effective, Narrow } from "../../core/api/types.js";

/** The authority that the code now running works under. */
export interface GuardedTask {
  /** Root first. The last token is this agent's. The A2A guard replaces its tokens in place when they are renewed. */
  chain: string[];
  /** For the log. */
  id?: string;
  /** What the chain's `ctx` is checked against, and `${name}` is filled from. */
  context?: Context;
  /** Applies to every tool call and onward hop of the task. */
  narrow?: Narrow;
  /** What was left when the task was received. */
  effective?: Effective;
  /** A W3C `traceparent`, which goes with each of its decisions and hand-overs. */
  traceparent?: string;
}

export function actRequest(
  agent: string,
  { chain, id, context, narrow }: GuardedTask,
  actions: Action[],
): DecideRequest {
  return { phase: "act", chain: [...chain], audience: agent, task: { id, context, actions }, narrow };
}
