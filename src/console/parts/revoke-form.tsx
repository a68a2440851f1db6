import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Revocation } from "../../core/api/types.js";
import { useAction } from "../data/action.js";
import { api } from "../data/api.js";
import { Button, Field, Form } from "./controls.js";
import { ChangeFailure } from "./loading.js";
import { SELECTOR_LABELS } from "./revoke.js";

interface Props {
  lifted: string[];
  onRevoked: () => void;
}

export function RevokeForm({ lifted, onRevoked }: Props): VNode {
  const { busy, failure, run } = useAction();
  const [made, setMade] = useState<Revocation>();
  const revoke = ({ allow_reissue: spare, exact, ...members }: Record<string, string>, form: HTMLFormElement): void => {
    if (Object.keys(members).length === 0) return;
    run(async () => {
      setMade(undefined);
      const body = { ...members, allow_reissue: spare !== undefined, exact: exact !== undefined };
      setMade(await api("POST", "revocations", { body }));
      form.reset();
      onRevoked();
    });
  };
  return (
    <details class="panel new-revocation">
      <summary>New revocation</summary>
      <p class="muted">
        It stops each token, at any hop, that matches every field you fill in. A name that ends in * is a prefix.
      </p>
      <Form onSubmit={revoke}>
        {Object.entries({ ...SELECTOR_LABELS, reason: "Reason" }).map(([name, label]) => (
          <Field label={label} name={name} />
        ))}
        <Field label="Spare tokens issued from now on" name="allow_reissue" type="checkbox" />
        <Field label="Exact names, as written" name="exact" type="checkbox" />
        <Button look="danger" inactive={busy}>
          {busy ? "Revoking…" : "Revoke"}
        </Button>
      </Form>
      <ChangeFailure failure={failure} />
      {made && !lifted.includes(made.id) && (
        <p class="success" role="status">
          Revoked, as {made.id}.
        </p>
      )}
    </details>
  );
}
