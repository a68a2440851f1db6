import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Hop, Revocation, RevocationRequest } from "../../core/api/types.js";
import { useAction } from "../data/action.js";
import { api } from "../data/api.js";
import { linkTo } from "../data/visit.js";
import { Button, Field, Form } from "./controls.js";
import { Facts } from "./layout.js";
import { ChangeFailure } from "./loading.js";

/** The console's word for each member that a revocation matches by. */
export const SELECTOR_LABELS = {
  grantee: "Agent",
  issuer: "Issuer",
  principal: "Principal",
  jti: "Token id",
  key: "Key",
  scope: "Scope",
} as const;

type Selector = Pick<RevocationRequest, keyof typeof SELECTOR_LABELS>;

export function labelled(selector: Selector): Record<string, string> {
  return Object.fromEntries(
    Object.entries(SELECTOR_LABELS).flatMap(([member, label]) => {
      const value = selector[member as keyof Selector];
      return value === undefined ? [] : [[label, value]];
    }),
  );
}

const tokenOf = ({ iss, jti }: Hop): Selector => ({ issuer: iss, jti });

const TARGETS = {
  "this agent": {
    selectorOf: (hop: Hop): Selector => ({ grantee: hop.client_id }),
    effect: "Stops every token that this agent holds, now or later, and all that it has delegated.",
  },
  "this key": {
    selectorOf: (hop: Hop): Selector => ({ key: hop.key }),
    effect: "Stops every token that is bound to this key or signed by it.",
  },
  "this token": { selectorOf: tokenOf, effect: "Stops this token, and all that was delegated from it." },
  "the whole request": { selectorOf: tokenOf, effect: "Stops the request's first token, and so every agent under it." },
};

type Target = keyof typeof TARGETS;

/** A masked or cut value would stop nobody, and a name that ends in * would be read as a prefix and stop others. */
function namesExactly(selector: Selector): boolean {
  return Object.entries<string | undefined>(selector).every(
    ([member, value]) => value && !/\[masked\]|\[cut:/.test(value) && (member === "jti" || !value.endsWith("*")),
  );
}

export const canRevoke = (target: Target, hop: Hop): boolean => namesExactly(TARGETS[target].selectorOf(hop));

/** For the whole request, `hop` is the first. */
export function RevokeButton({ target, hop }: { target: Target; hop: Hop }): VNode | null {
  const [open, setOpen] = useState(false);
  if (!canRevoke(target, hop)) return null;
  return (
    <>
      <Button onPress={() => setOpen(true)}>Revoke {target}</Button>
      {open && <RevokeDialog target={target} hop={hop} onClose={() => setOpen(false)} />}
    </>
  );
}

function RevokeDialog({ target, hop, onClose }: { target: Target; hop: Hop; onClose: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const [made, setMade] = useState<Revocation>();
  const { busy, failure, run } = useAction();
  const selector = TARGETS[target].selectorOf(hop);
  useLayoutEffect(() => dialog.current?.showModal(), []);

  const revoke = ({ reason }: Record<string, string>): void =>
    run(async () => setMade(await api("POST", "revocations", { body: { ...selector, reason, exact: true } })));
  // It stays open until the outcome is known.
  const cancel = (event: Event): void => {
    if (busy) event.preventDefault();
  };
  return (
    <dialog ref={dialog} aria-label={`Revoke ${target}`} onClose={onClose} onCancel={cancel}>
      <h2>Revoke {target}</h2>
      <p>{TARGETS[target].effect}</p>
      <Facts of={labelled(selector)} />
      <ChangeFailure failure={failure} />
      {made && (
        <p class="success" role="status">
          Revoked, as <a href={linkTo.revocations(made.id)}>{made.id}</a>.
        </p>
      )}
      <Form onSubmit={revoke}>
        {!made && <Field label="Reason" name="reason" />}
        {!made && (
          <Button look="danger" inactive={busy}>
            {busy ? "Revoking…" : "Revoke"}
          </Button>
        )}
        <Button onPress={() => dialog.current?.close()} inactive={busy}>
          {made ? "Close" : "Cancel"}
        </Button>
      </Form>
    </dialog>
  );
}
