import type { ComponentChildren } from "preact";
import { useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import { Failure } from "../api/http";
import type { Action } from "../state/action";
import type { Store } from "../state/store";

export const textOf = (form: FormData, name: string) => String(form.get(name) ?? "");

/** A field's JSON as it was typed, since parsing drops a repeated key. It fails as the API would: with the field's name first. */
export function jsonOf(form: FormData, name: string) {
  const text = textOf(form, name).trim();
  try {
    if (text) JSON.parse(text);
    return text || undefined;
  } catch (cause) {
    throw new Failure(400, `${name}: this is not JSON (${(cause as Error).message})`);
  }
}

/** Sorts a refusal's problems, each "path: what is wrong", by the field that the path begins with. */
export function problemsByField(failure: Failure | undefined, fields: string[], otherwise = "") {
  const problems: Record<string, string[]> = {};
  for (const problem of failure?.message.split(/; (?=\S+: )/) ?? []) {
    const first = problem.match(/^(\w+)\S*: /)?.[1];
    const field = !first || failure?.passing ? "" : fields.includes(first) ? first : otherwise;
    (problems[field] ??= []).push(field && problem.startsWith(`${field}: `) ? problem.slice(field.length + 2) : problem);
  }
  return problems;
}

/** The text of a form's fields, by name. */
export type Typed = Record<string, string>;

type FormProps = {
  action: Action;
  submit: (form: FormData, element: HTMLFormElement) => Promise<unknown>;
  /** Keeps what is typed, and puts it back when the form is next drawn. */
  draft?: Store<Typed | null>;
  class?: string;
  children: ComponentChildren;
};

export function Form({ action, submit, draft, class: className = "stack", children }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    for (const field of form.current!.querySelectorAll<HTMLInputElement>("input, textarea, select")) {
      const kept = draft?.value?.[field.name];
      if (kept === undefined) continue;
      if (field.type === "checkbox") field.checked = true;
      else field.value = kept;
    }
  }, []);
  function typed() {
    draft?.set(Object.fromEntries(new FormData(form.current!)) as Typed);
    if (action.done) action.reset();
  }
  useEffect(() => form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(), [action.failure]);
  function submitted(event: SubmitEvent) {
    event.preventDefault();
    void action.run(() => submit(new FormData(form.current!, event.submitter), form.current!));
  }
  return (
    <form ref={form} class={className} aria-busy={action.busy} onSubmit={submitted} onInput={typed}>
      {children}
    </form>
  );
}

type FieldProps = {
  name: string;
  label: string;
  initial?: string;
  hint?: string;
  placeholder?: string;
  problems?: string[];
  rows?: number;
  code?: boolean;
  secret?: boolean;
  required?: boolean;
  readOnly?: boolean;
};

export function Field({ label, initial, hint, problems, rows, code, secret, ...given }: FieldProps) {
  const id = useId();
  const shared = {
    ...given,
    id,
    defaultValue: initial,
    class: secret ? "masked" : code ? "mono" : undefined,
    spellcheck: !code && !secret,
    autocomplete: "off",
    autocapitalize: code || secret ? ("off" as const) : undefined,
    "aria-invalid": !!problems,
    "aria-describedby": `${id}-notes`,
  };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? <textarea {...shared} rows={rows} /> : secret ? <input {...shared} type="password" /> : <input {...shared} type="text" />}
      <div id={`${id}-notes`}>
        <Problems of={problems} />
        {hint && <p class="hint">{hint}</p>}
      </div>
    </div>
  );
}

export function Problems({ of }: { of?: string[] }) {
  return (
    <>
      {of?.map((problem) => (
        <p class="problem" role="alert">
          {problem}
        </p>
      ))}
    </>
  );
}

export function Check({ name, value, on, children }: { name: string; value?: string; on?: boolean; children: ComponentChildren }) {
  return (
    <label class="check">
      <input type="checkbox" name={name} value={value ?? "on"} defaultChecked={on} />
      <span>{children}</span>
    </label>
  );
}

/** A bar that stays in view, with the problems that belong to no field. */
export function Save({ label = "Save", done, problems, children }: { label?: string; done?: boolean; problems?: string[]; children?: ComponentChildren }) {
  return (
    <div class="save stack tight">
      <Problems of={problems} />
      <div class="row">
        <button class="primary">{label}</button>
        {children}
        <span class="good" role="status">
          {done && "Saved."}
        </span>
      </div>
    </div>
  );
}
