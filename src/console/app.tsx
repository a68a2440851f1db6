import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { readSession, storeSession, type Session } from "./data/session.js";
import { useStatus, type Status } from "./data/status.js";
import { forgetVisits, useVisit, type Visit } from "./data/visit.js";
import { ApprovalsPage } from "./pages/approvals.js";
import { DecisionPage } from "./pages/decision.js";
import { DecisionsPage } from "./pages/decisions.js";
import { OverviewPage } from "./pages/overview.js";
import { PolicyPage } from "./pages/policy.js";
import { RequestPage } from "./pages/request.js";
import { RevocationsPage } from "./pages/revocations.js";
import { SignInPage } from "./pages/sign-in.js";
import { OutageBanner, RejectionBanners } from "./parts/banners.js";
import { Button } from "./parts/controls.js";

const SECTIONS = {
  admin: ["Overview", "Decisions", "Approvals", "Revocations", "Policy"],
  approver: ["Approvals"],
};

export function App(): VNode {
  const [session, setSession] = useState(readSession);
  const change = (next?: Session): void => {
    storeSession(next);
    forgetVisits();
    setSession(next);
  };
  if (session) return <SignedIn key={`${session.role} ${session.token}`} session={session} onChange={change} />;
  return (
    <Frame>
      <SignInPage onSignIn={change} />
    </Frame>
  );
}

function SignedIn({ session, onChange }: { session: Session; onChange: (next?: Session) => void }): VNode {
  const visit = useVisit();
  const status = useStatus(session.role);
  const { failure } = status;
  const section = session.role === "approver" ? "approvals" : visit.section;
  const tab = section === "requests" ? "decisions" : section;
  const nav = (
    <>
      <nav aria-label="Sections">
        {SECTIONS[session.role].map((name) => (
          <a href={`#/${name.toLowerCase()}`} aria-current={name.toLowerCase() === tab ? "page" : undefined}>
            {name}
          </a>
        ))}
      </nav>
      <Button onPress={() => onChange()}>Sign out</Button>
    </>
  );
  // The status is still asked for, so the page returns if the token is accepted again.
  if (failure?.refusesToken)
    return (
      <Frame nav={nav}>
        <SignInPage onSignIn={onChange} refusal={failure.message} />
      </Frame>
    );
  return (
    <Frame nav={nav}>
      {/* A banner that came or went above the approvals would move their buttons. */}
      {section !== "approvals" && section !== "policy" && <RejectionBanners rejected={status.rejected} />}
      <Page key={visit.id} section={section} visit={visit} status={status} />
      {failure && <OutageBanner failure={failure} />}
    </Frame>
  );
}

function Page({ section, visit, status }: { section: string; visit: Visit; status: Status }): VNode {
  if (section === "approvals") return <ApprovalsPage />;
  if (section === "revocations") return <RevocationsPage query={visit.query} />;
  if (section === "policy") return <PolicyPage status={status} />;
  if (section === "requests" && visit.item) return <RequestPage root={visit.item} visit={visit} />;
  if (section === "decisions") return visit.item ? <DecisionPage id={visit.item} /> : <DecisionsPage visit={visit} />;
  return <OverviewPage query={visit.query} />;
}

function Frame({ nav, children }: { nav?: VNode; children: ComponentChildren }): VNode {
  return (
    <>
      <header>
        <span class="brand">
          <img src="console/icon.svg" alt="" width="22" height="22" />
          hopgate
        </span>
        {nav}
      </header>
      <main>{children}</main>
    </>
  );
}
