import type { ComponentChildren, VNode } from "preact";

interface ButtonProps {
  /** Without it, the button submits its form. */
  onPress?: () => void;
  look?: "primary" | "danger";
  /** It keeps the focus, which a disabled button would lose. */
  inactive?: boolean;
  label?: string;
  children: ComponentChildren;
}

/** The second click of a double click does nothing, even on a button that the first has put under the pointer. */
export function Button({ onPress, look, inactive, label, children }: ButtonProps): VNode {
  const click = (event: MouseEvent): void => {
    if (inactive || event.detail > 1) event.preventDefault();
    else onPress?.();
  };
  return (
    <button
      type={onPress ? "button" : "submit"}
      class={look}
      aria-disabled={inactive}
      aria-label={label}
      onClick={click}
    >
      {children}
    </button>
  );
}

interface FieldProps {
  label: string;
  name: string;
  type?: "password" | "checkbox" | "datetime-local" | "search";
  initial?: string;
  suggestions?: string[];
}

export function Field({ label, name, type, initial, suggestions }: FieldProps): VNode {
  const list = suggestions && `${name}-suggestions`;
  return (
    <>
      <label>
        {label}
        <input
          {...({ type } as object)}
          name={name}
          defaultValue={initial}
          list={list}
          autocomplete="off"
          spellcheck={false}
        />
      </label>
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((value) => (
            <option value={value} />
          ))}
        </datalist>
      )}
    </>
  );
}

interface FormProps {
  /** Gets the fields that are not empty. */
  onSubmit: (values: Record<string, string>, form: HTMLFormElement) => void;
  search?: boolean;
  children: ComponentChildren;
}

export function Form({ onSubmit, search, children }: FormProps): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const values = [...new FormData(form)].map(([name, value]) => [name, (value as string).trim()] as const);
    onSubmit(Object.fromEntries(values.filter(([, value]) => value !== "")), form);
  };
  return (
    <form role={search ? "search" : undefined} onSubmit={submit}>
      {children}
    </form>
  );
}
