import type { Caller, Narrow, Phase, Task } from "../api/types.js";
import type { Resolution } from "./resolution.js";
import type { ApprovalFact, ListedAgentFact, ProofFact, RevocationFact, StatusFact, TargetFact } from "./schemas.js";

/** What a client asked, apart from its chain and its evidence. */
export interface Question {
  client: string;
  phase: Phase;
  audience: string;
  task: Task;
  narrow?: Narrow;
  caller?: Caller;
  /** These two are for the log, and no gate reads them. */
  trace_id?: string;
  target_url?: string;
}

/** What was found out about a question. With the chain and the settings, this is all that a judgement rests on. */
export interface Facts {
  now: number;
  resolutions: Resolution[];
  opens: string[][];
  proof?: ProofFact;
  listed_agents?: ListedAgentFact[];
  revocations?: RevocationFact[];
  statuses?: StatusFact[];
  target?: TargetFact;
  /** The running total of each budget and limit that is drawn on, by account. */
  spent?: Record<string, string>;
  /** What earlier requests under the same root were marked with, if the policy has marks. */
  marks?: string[];
  /** Given if the request may need approval. */
  approval?: ApprovalFact;
}
