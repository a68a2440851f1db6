export type Child = Node | string | false | undefined;

/** Strings become text nodes, so nothing that an agent wrote can become markup. */
export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function field(label: string, name: string, attributes: Record<string, string> = {}): HTMLLabelElement {
  return el("label", {}, label, el("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }));
}

/** Runs `action`, and shows why in `alert` if it fails. */
export function attempt(alert: HTMLElement, action: () => Promise<void>): void {
  alert.textContent = "";
  action().catch((error: unknown) => {
    alert.textContent = (error as Error).message;
  });
}

export const newAlert = (): HTMLElement => el("p", { class: "error", role: "alert" });

/** `submit` gets the fields that are not empty. */
export function onSubmit(form: HTMLFormElement, submit: (values: Record<string, string>) => void): HTMLFormElement {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(
      Object.fromEntries(
        [...new FormData(form)]
          .map(([name, value]) => [name, (value as string).trim()] as const)
          .filter(([, value]) => value !== ""),
      ),
    );
  });
  return form;
}

export function table(headings: string[], body: HTMLElement): HTMLElement {
  const head = el("thead", {}, el("tr", {}, ...headings.map((heading) => el("th", { scope: "col" }, heading))));
  return el("div", { class: "panel scroll" }, el("table", {}, head, body));
}

export const row = (...cells: Child[]): HTMLElement => el("tr", {}, ...cells.map((cell) => el("td", {}, cell)));

export function facts(entries: Record<string, Child>): HTMLElement {
  return el(
    "dl",
    { class: "panel" },
    ...Object.entries(entries).flatMap(([term, value]) => (value ? [el("dt", {}, term), el("dd", {}, value)] : [])),
  );
}

export function utc(seconds: number): string {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? String(seconds) : `${date.toISOString().replace("T", " ").slice(0, -5)} UTC`;
}

export const outcome = (allow: boolean): HTMLElement =>
  el("span", { class: `badge ${allow ? "pass" : "fail"}` }, allow ? "allow" : "deny");
