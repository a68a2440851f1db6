import type { VNode } from "preact";

const INVISIBLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
const LONGEST_BRIEF = 96;

/** Spells out what cannot be seen or would reorder a line, so that no name can pass for another. */
export const visible = (text: string): string =>
  text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

/** Keeps both ends, since names differ most at their ends. */
function shorten(text: string): string {
  const characters = [...text];
  if (characters.length <= LONGEST_BRIEF) return text;
  return `${characters.slice(0, 44).join("")}…${characters.slice(-24).join("")}`;
}

/** Text that someone else wrote. `brief` is for lists. */
export function Text({ value, brief }: { value: string; brief?: boolean }): VNode {
  const whole = visible(value);
  const shown = brief ? shorten(whole) : whole;
  return (
    <bdi dir="ltr" title={shown === whole ? undefined : whole}>
      {/* A name then wraps after a slash rather than inside a word. */}
      {shown.split(/(?<=\/)(?!\/)/).flatMap((part, index) => (index > 0 ? [<wbr />, part] : [part]))}
    </bdi>
  );
}

/** The service's messages have no full stop, though some end in a question mark. */
export function Sentence({ value }: { value: string }): VNode {
  return <Text value={/[.?]$/.test(value) ? value : `${value}.`} />;
}

export function Lines({ value }: { value: string }): VNode {
  return <pre>{value.replaceAll("\t", "  ").split("\n").map(visible).join("\n")}</pre>;
}

export function utc(seconds: number): string {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? String(seconds) : `${date.toISOString().replace("T", " ").slice(0, -5)} UTC`;
}

export const timeOfDay = (seconds: number): string => utc(seconds).slice(11);

export const count = (number: number): string => number.toLocaleString("en");

export const pairsOf = (values: object = {}): string =>
  Object.entries(values)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(" ");
