import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Approval } from "../../core/api/types.js";
import { useLoad, type Loaded } from "../data/load.js";
import { ApprovalCard } from "../parts/approval-card.js";
import { Button } from "../parts/controls.js";
import { Title } from "../parts/layout.js";
import { WhenLoaded } from "../parts/loading.js";
import { count, timeOfDay } from "../parts/text.js";

const EVERY_MS = 3000;

interface ApprovalsAnswer {
  approvals: Approval[];
  total: number;
}

function summaryOf(
  { approvals, total }: ApprovalsAnswer,
  { at, failure }: Loaded<unknown>,
  answered: string[],
): string {
  if (failure && at) return `Not current: this is from ${timeOfDay(at)}.`;
  const waiting = total - approvals.filter(({ id }) => answered.includes(id)).length;
  return `${count(waiting)} waiting${total > approvals.length ? "; these are the oldest" : ""}.`;
}

/** New cards join at the end, and none leaves until its user asks: another would slide under a finger. */
export function ApprovalsPage(): VNode {
  const loaded = useLoad<ApprovalsAnswer>("approvals", EVERY_MS);
  const [cards, setCards] = useState<Approval[]>([]);
  const [answered, setAnswered] = useState<string[]>([]);
  const listed = loaded.data?.approvals ?? [];
  const isPending = ({ id }: Approval): boolean => !answered.includes(id) && listed.some((other) => other.id === id);
  useLayoutEffect(() => {
    setCards((shown) => [
      ...shown,
      ...listed.filter((one) => isPending(one) && !shown.some(({ id }) => id === one.id)),
    ]);
  }, [loaded.data]);

  return (
    <>
      <Title text="Approvals">
        <Button onPress={() => setCards(cards.filter(isPending))} inactive={cards.every(isPending)}>
          Clear settled
        </Button>
      </Title>
      {loaded.data ? (
        <p class={loaded.failure ? "one-line denied" : "one-line muted"} role="status">
          {summaryOf(loaded.data, loaded, answered)}
        </p>
      ) : (
        <WhenLoaded loaded={loaded}>{() => null}</WhenLoaded>
      )}
      <div class={loaded.failure && "unsure"}>
        {cards.map((approval) => (
          <ApprovalCard
            key={approval.id}
            approval={approval}
            pending={isPending(approval)}
            onAnswered={() => setAnswered((ids) => [...ids, approval.id])}
          />
        ))}
      </div>
    </>
  );
}
