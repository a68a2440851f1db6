import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { useAction } from "../data/action.js";
import { api, Failure } from "../data/api.js";
import type { Session } from "../data/session.js";
import { Button, Field, Form } from "../parts/controls.js";
import { Sentence } from "../parts/text.js";

async function roleOf(token: string): Promise<Session["role"]> {
  // A header cannot carry anything else, and the browser's refusal would look like an outage.
  if (!/^[!-~]+$/.test(token)) throw new Failure("A token is ASCII letters, digits and signs, with no space");
  try {
    await api("GET", "policy", { token });
    return "admin";
  } catch (error) {
    if ((error as Failure).status !== 403) throw error;
  }
  await api("GET", "approvals", { token });
  return "approver";
}

/** `refusal` is why the token in use is no longer accepted. */
export function SignInPage({ onSignIn, refusal }: { onSignIn: (session: Session) => void; refusal?: string }): VNode {
  const { busy, failure, run } = useAction();
  useLayoutEffect(() => document.querySelector("input")?.focus(), []);
  const signIn = ({ token = "" }: Record<string, string>): void =>
    run(async () => onSignIn({ token, role: await roleOf(token) }));
  const problem = failure?.message ?? (refusal && `Your token is no longer accepted. ${refusal}`);
  return (
    <div class="panel sign-in">
      <h1>Sign in</h1>
      <Form onSubmit={signIn}>
        <Field label="An admin's or an approver's token" name="token" type="password" />
        <Button look="primary" inactive={busy}>
          {busy ? "Signing in…" : "Sign in"}
        </Button>
      </Form>
      {problem && (
        <p class="error" role="alert">
          <Sentence value={problem} />
        </p>
      )}
    </div>
  );
}
