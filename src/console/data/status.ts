import { useEffect, useState } from "preact/hooks";
import type { PolicyStatus } from "../../core/api/types.js";
import { watch, type Loaded } from "./load.js";
import type { Session } from "./session.js";

const EVERY_MS = 2000;
/** Each replica speaks of its own files, so one clean answer does not show that a rejection is over. */
const ANSWERS_KEPT = 5;

export type Rejection = NonNullable<PolicyStatus["error"]>;

export interface Status extends Loaded<PolicyStatus> {
  rejected: { policy?: Rejection; configuration?: Rejection };
}

/** Whether the service answers and accepts the token; for an admin, also what it has rejected. */
export function useStatus(role: Session["role"]): Status {
  const [state, setState] = useState<Loaded<PolicyStatus[]>>({});
  useEffect(
    () =>
      watch<PolicyStatus>(role === "admin" ? "policy" : "approvals", {
        everyMs: EVERY_MS,
        onAnswer: (answer) =>
          setState(({ data = [] }) => ({
            data: role === "admin" ? [answer, ...data].slice(0, ANSWERS_KEPT) : [],
            at: Date.now() / 1000,
          })),
        onFailure: (failure) => setState((last) => ({ ...last, failure })),
      }),
    [role],
  );
  const answers = state.data ?? [];
  return {
    ...state,
    data: answers[0],
    rejected: {
      policy: answers.map(({ error }) => error).find(Boolean),
      configuration: answers.map(({ configuration }) => configuration?.error).find(Boolean),
    },
  };
}
