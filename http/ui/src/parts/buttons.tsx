import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../state/action";
import { Form } from "./form";
import { Refusal } from "./states";

type Question = {
  label: string;
  title: string;
  danger?: boolean;
  small?: boolean;
  run: (form: FormData) => Promise<unknown>;
  children: ComponentChildren;
};

/** A button that says what it will do, and asks first. */
export function Confirm(question: Question) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={question.small ? "small" : undefined} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {question.label}
      </button>
      {open && <Dialog {...question} closed={() => setOpen(false)} />}
    </>
  );
}

function Dialog({ label, title, danger, run, children, closed }: Question & { closed: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  const heading = useId();
  const close = () => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={closed}>
      <Form action={action} submit={(form) => run(form).then(close)}>
        <h2 id={heading}>{title}</h2>
        {children}
        <Refusal failure={action.failure} />
        <div class="row end">
          <button type="button" onClick={close}>
            Back
          </button>
          <button class={danger ? "danger" : "primary"}>{label}</button>
        </div>
      </Form>
    </dialog>
  );
}

/** A button that acts at once. */
export function Do({ label, small, run }: { label: string; small?: boolean; run: () => Promise<unknown> }) {
  const action = useAction();
  return (
    <>
      <button type="button" class={small ? "small" : undefined} aria-busy={action.busy} onClick={() => action.run(run)}>
        {label}
      </button>
      <Refusal failure={action.failure} />
    </>
  );
}

/** Draws its content only while it is open. */
export function Fold({ summary, class: className, children }: { summary: ComponentChildren; class?: string; children: ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <details class={className} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div class="stack tight">{children}</div>}
    </details>
  );
}
