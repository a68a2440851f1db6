import type { VNode } from "preact";
import type { Rejection, Status } from "../data/status.js";
import { Facts, Section, Title } from "../parts/layout.js";
import { WhenLoaded } from "../parts/loading.js";
import { Lines, timeOfDay, utc } from "../parts/text.js";

const files = (paths: string[]): VNode | string => (paths.length > 0 ? <Lines value={paths.join("\n")} /> : "none");

function LastEdit({ what, rejection }: { what: string; rejection?: Rejection }): VNode {
  if (!rejection) return <p class="muted">No edit of the {what} is being rejected.</p>;
  return (
    <div class="panel blamed rejection" role="alert">
      <p class="reason">
        An edit was rejected at {utc(rejection.at)}. The {what} above stays in force.
      </p>
      <Lines value={rejection.message} />
    </div>
  );
}

export function PolicyPage({ status }: { status: Status }): VNode {
  return (
    <>
      <Title text="Policy">
        {status.at !== undefined && !status.failure && <span class="muted">Updated {timeOfDay(status.at)}</span>}
      </Title>
      <WhenLoaded loaded={status}>
        {({ revision, loaded_at: loadedAt, site_files: siteFiles, replaced, configuration }) => (
          <>
            <Section heading="Policy in force">
              <Facts
                of={{
                  Revision: revision,
                  Loaded: utc(loadedAt),
                  "Site rules": files(siteFiles),
                  "Built-in files replaced": files(replaced),
                }}
              />
              <LastEdit what="policy" rejection={status.rejected.policy} />
            </Section>
            {configuration && (
              <Section heading="Configuration in force">
                <Facts of={{ Digest: configuration.digest, Loaded: utc(configuration.loaded_at) }} />
                <LastEdit what="configuration" rejection={status.rejected.configuration} />
              </Section>
            )}
          </>
        )}
      </WhenLoaded>
    </>
  );
}
