import type { VNode } from "preact";
import type { Failure } from "../data/api.js";
import type { Status } from "../data/status.js";
import { Sentence, utc } from "./text.js";

export function RejectionBanners({ rejected }: Pick<Status, "rejected">): VNode {
  return (
    <>
      {Object.entries(rejected).map(
        ([what, rejection]) =>
          rejection && (
            <p key={what} class="error" role="alert">
              <strong>An edit of the {what} was rejected</strong> at {utc(rejection.at)}, and is not in force.{" "}
              <a href="#/policy">See why</a>
            </p>
          ),
      )}
    </>
  );
}

/** It lies over the page, so that nothing moves when it comes and goes. */
export function OutageBanner({ failure }: { failure: Failure }): VNode {
  return (
    <p class="outage" role="alert">
      <strong>
        <Sentence value={failure.message} />
      </strong>{" "}
      What you see may be out of date. Trying again…
    </p>
  );
}
