import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Revocation } from "../../core/api/types.js";
import { useAction } from "../data/action.js";
import { api } from "../data/api.js";
import { usePages } from "../data/paging.js";
import { go, linkTo } from "../data/visit.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Table, Title } from "../parts/layout.js";
import { ChangeFailure, Refresh, WhenListed } from "../parts/loading.js";
import { RevokeForm } from "../parts/revoke-form.js";
import { labelled } from "../parts/revoke.js";
import { count, Text, utc, visible } from "../parts/text.js";

const PAGE_SIZE = 100;

interface RevocationsAnswer {
  revocations: Revocation[];
  total: number;
  next?: string;
}

/** A lifted one keeps its row, so that the list keeps its pages and its place. */
function Row({
  revocation,
  lifted,
  onLifted,
}: {
  revocation: Revocation;
  lifted: boolean;
  onLifted: () => void;
}): VNode {
  const { id, epoch, reason, client } = revocation;
  const { busy, failure, run } = useAction();
  const matches = Object.entries(labelled(revocation));
  const lift = (): void => {
    const lines = matches.map(([label, value]) => `${label}: ${visible(value)}`);
    if (!confirm(`Lift this revocation? The tokens that it stops will work again.\n\n${lines.join("\n")}`)) return;
    run(() => api("DELETE", `revocations/${encodeURIComponent(id)}`).then(onLifted));
  };
  return (
    <tr class={lifted ? "lifted" : undefined}>
      <td>
        {utc(epoch)}
        <div>
          <code>{id}</code>
        </div>
      </td>
      <td>
        {matches.map(([label, value]) => (
          <div>
            <span class="muted">{label}</span> <Text value={value} />
          </div>
        ))}
        {revocation.allow_reissue && <div class="muted">only tokens issued until then</div>}
        <ChangeFailure failure={failure} />
      </td>
      <td>
        {reason && <Text value={reason} />}
        <div class="muted">
          by <Text value={client} />
        </div>
      </td>
      <td>
        <Button onPress={lift} inactive={busy || lifted}>
          {lifted ? "Lifted" : "Lift"}
        </Button>
      </td>
    </tr>
  );
}

interface ListingProps {
  pages: RevocationsAnswer[];
  searched: boolean;
  lifted: string[];
  onLifted: (id: string) => void;
}

function Listing({ pages, searched, lifted, onLifted }: ListingProps): VNode {
  const revocations = pages.flatMap((page) => page.revocations.toReversed());
  return (
    <>
      <p class="muted" role="status">
        {count((pages[0]?.total ?? 0) - revocations.filter(({ id }) => lifted.includes(id)).length)} in force.
        {searched && revocations.length === 0 && " None matches."}
      </p>
      {revocations.length > 0 && (
        <Table kind="revocations" headings={["Since, and id", "Matches", "Reason", "Action"]}>
          {revocations.map((revocation) => (
            <Row
              key={revocation.id}
              revocation={revocation}
              lifted={lifted.includes(revocation.id)}
              onLifted={() => onLifted(revocation.id)}
            />
          ))}
        </Table>
      )}
    </>
  );
}

export function RevocationsPage({ query: { q } }: { query: Record<string, string> }): VNode {
  // Not kept for Back, which would show as in force what has been lifted since.
  const paged = usePages<RevocationsAnswer>("revocations", () => ({ q, limit: PAGE_SIZE }));
  const [lifted, setLifted] = useState<string[]>([]);
  const noteLifted = (id: string): void => setLifted((ids) => [...ids, id]);
  return (
    <>
      <Title text="Revocations">
        <Refresh paged={paged} />
      </Title>
      <RevokeForm lifted={lifted} onRevoked={paged.refresh} />
      <Form search onSubmit={(values) => go(linkTo.revocations(values.q))}>
        <Field label="Search by id, name, scope or reason" name="q" type="search" initial={q} />
        <Button look="primary">Search</Button>
      </Form>
      <WhenListed paged={paged}>
        {(pages) => <Listing pages={pages} searched={q !== undefined} lifted={lifted} onLifted={noteLifted} />}
      </WhenListed>
    </>
  );
}
