import type { ComponentChildren, VNode } from "preact";
import type { Failure } from "../data/api.js";
import type { Loaded } from "../data/load.js";
import type { Paged } from "../data/paging.js";
import { Button } from "./controls.js";
import { Sentence, timeOfDay } from "./text.js";

function LoadFailure({ failure, since }: { failure: Failure; since?: number }): VNode {
  return (
    <p class="error" role="alert">
      {since !== undefined && <strong>Not current: this is from {timeOfDay(since)}. </strong>}
      <Sentence value={failure.message} />
      {failure.isTransient && " Trying again…"}
    </p>
  );
}

/** Says that it is loading, or why it cannot, or shows the data, greyed if it could not be renewed. */
export function WhenLoaded<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): VNode {
  const { data, at, failure } = loaded;
  return (
    <>
      {failure && <LoadFailure failure={failure} since={at} />}
      {data === undefined && !failure && (
        <p class="loading" role="status">
          Loading…
        </p>
      )}
      {data !== undefined && <div class={failure && "stale"}>{children(data)}</div>}
    </>
  );
}

/** The same for a list with pages. An older page that fails says so at the end, where it was asked for. */
export function WhenListed<Page>({
  paged,
  children,
}: {
  paged: Paged<Page>;
  children: (pages: Page[]) => ComponentChildren;
}): VNode {
  const { data, failure, loading, hasOlder, showOlder } = paged;
  if (!data) return <WhenLoaded loaded={paged}>{children}</WhenLoaded>;
  return (
    <>
      {children(data)}
      {failure && <LoadFailure failure={failure} />}
      {hasOlder && (
        <Button onPress={showOlder} inactive={loading}>
          {loading ? "Loading…" : "Show older"}
        </Button>
      )}
    </>
  );
}

/** A list stays as it was read, so it says when that was. */
export function Refresh({ paged }: { paged: Paged<unknown> }): VNode {
  return (
    <div class="tools">
      {paged.at !== undefined && <span class="muted">As of {timeOfDay(paged.at)}</span>}
      <Button onPress={paged.refresh}>Refresh</Button>
    </div>
  );
}

/** Why a change is not known to be made. Without the service's own refusal, nobody knows that it was not. */
export function ChangeFailure({ failure }: { failure?: Failure }): VNode | null {
  if (!failure) return null;
  return (
    <p class="error" role="alert">
      <strong>{failure.isTransient ? "Not confirmed. " : "Refused. "}</strong>
      <Sentence value={failure.message} />
      {failure.isTransient && " It may or may not have taken effect."}
    </p>
  );
}
