import { useRef, useState } from "preact/hooks";
import type { Failure } from "./api.js";

export interface Action {
  busy: boolean;
  failure?: Failure;
  /** Does nothing while the last run is under way. */
  run: (work: () => Promise<void>) => void;
}

/** A change that the user asks for. It is never repeated by itself. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  // State changes only at the next render, and a second press can come before that.
  const running = useRef(false);
  const finish = (failure?: Failure): void => {
    running.current = false;
    setState({ busy: false, failure });
  };
  const run = (work: () => Promise<void>): void => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    work().then(() => finish(), finish);
  };
  return { ...state, run };
}
