import { InputError } from "../base/errors.js";
import type { Action, Task } from "./types.js";

/** Of the copies of a call's arguments that site rules get, one for each action. */
const MAX_REPEATED_BYTES = 16 << 20;

/** An action with `same_call` has the arguments of the call's first action, and none of its own. */
export function requireSoundCalls({ actions }: Task): void {
  let argsBytes: number | undefined;
  let repeatedBytes = 0;
  for (const [index, { same_call: sameCall, args, omitted }] of actions.entries()) {
    if (!sameCall) {
      argsBytes = undefined;
      continue;
    }
    if (index === 0 || args || omitted)
      throw new InputError(
        `task.actions[${index}] has same_call, so it must follow the action that has the call's args and omitted, and have neither`,
      );
    const first = actions[index - 1];
    argsBytes ??= JSON.stringify([first?.args, first?.omitted]).length;
    repeatedBytes += argsBytes;
    if (repeatedBytes > MAX_REPEATED_BYTES)
      throw new InputError(
        `task.actions has a call whose args, once for each of its actions, are more than ${MAX_REPEATED_BYTES >> 20} MiB; name fewer resources`,
      );
  }
}

/** The task with each call's arguments in every action of it, so that a rule about one scope sees them. */
export function withCallArguments(task: Task): Task {
  if (!task.actions.some((action) => action.same_call)) return task;
  let first: Action | undefined;
  const actions = task.actions.map((action) => {
    if (action.same_call) return { ...action, args: first?.args, omitted: first?.omitted };
    first = action;
    return action;
  });
  return { ...task, actions };
}
