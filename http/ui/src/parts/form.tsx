import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import { Failure, parse } from "../api/http";
import type { Action } from "../state/action";

export const textOf = (form: FormData, name: string) => String(form.get(name) ?? "");

/** Reads a field's JSON, and fails as the API would: with the field's name first. */
export function jsonOf(form: FormData, name: string): unknown {
  const text = textOf(form, name).trim();
  try {
    return text ? parse(text) : undefined;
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

type FormProps = { action: Action; submit: (form: FormData, element: HTMLFormElement) => Promise<unknown>; class?: string; children: ComponentChildren };

export function Form({ action, submit, class: className = "stack", children }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(), [action.failure]);
  function submitted(event: SubmitEvent) {
    event.preventDefault();
    void action.run(() => submit(new FormData(form.current!, event.submitter), form.current!));
  }
  return (
    <form ref={form} class={className} aria-busy={action.busy} onSubmit={submitted} onInput={() => action.done && action.reset()}>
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
    class: code ? "mono" : undefined,
    spellcheck: !code && !secret,
    autocomplete: "off",
    autocapitalize: code ? ("off" as const) : undefined,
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

export function Save({ action, label = "Save" }: { action: Action; label?: string }) {
  return (
    <div class="row save">
      <button class="primary">{label}</button>
      <span class="good" role="status">
        {action.done && "Saved."}
      </span>
    </div>
  );
}
