import type { ComponentChildren, VNode } from "preact";
import { Text } from "./text.js";

/** A page's heading, with its tools beside it. */
export function Title({ text, children }: { text: ComponentChildren; children?: ComponentChildren }): VNode {
  return (
    <div class="title">
      <h1 tabindex={-1}>{text}</h1>
      {children}
    </div>
  );
}

export function Section({ heading, children }: { heading: string; children: ComponentChildren }): VNode {
  return (
    <section aria-label={heading}>
      <h2>{heading}</h2>
      {children}
    </section>
  );
}

/** Leaves out the terms that have no value. */
export function Facts({ of }: { of: Record<string, VNode | string | false | undefined> }): VNode {
  return (
    <dl class="panel">
      {Object.entries(of).map(
        ([term, value]) =>
          value && (
            <>
              <dt>{term}</dt>
              <dd>{typeof value === "string" ? <Text value={value} /> : value}</dd>
            </>
          ),
      )}
    </dl>
  );
}

/** On a phone, each row becomes a card. */
export function Table({
  kind,
  headings,
  children,
}: {
  kind: string;
  headings: string[];
  children: ComponentChildren;
}): VNode {
  return (
    <table class={`panel ${kind}`}>
      <thead>
        <tr>
          {headings.map((heading) => (
            <th scope="col">{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}
