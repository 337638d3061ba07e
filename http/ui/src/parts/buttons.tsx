import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../state/action";
import type { Store } from "../state/store";
import { Form, type Typed } from "./form";
import { Refusal } from "./states";

type Question = {
  label: string;
  title: string;
  danger?: boolean;
  small?: boolean;
  wide?: boolean;
  /** What to say while it is under way. */
  progress?: string;
  /** Keeps what is typed until it is confirmed, or Back is pressed. If anything but Escape takes the dialog away, it opens again. */
  draft?: Store<Typed | null>;
  run: (form: FormData) => Promise<unknown>;
  children: ComponentChildren;
};

/** Marks a draft whose dialog Escape has closed. No field has this name. */
const setAside = "(set aside)";

export const wasOpen = (draft?: Store<Typed | null>) => !!draft?.value && !draft.value[setAside];

/** A button that says what it will do, and asks first. */
export function Confirm(question: Question) {
  const [open, setOpen] = useState(wasOpen(question.draft));
  return (
    <>
      <button type="button" class={question.small ? "small" : undefined} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {question.label}
      </button>
      {open && <Dialog {...question} closed={() => setOpen(false)} />}
    </>
  );
}

export function Dialog({ label, title, danger, wide, progress, draft, run, children, closed }: Question & { closed: (confirmed: boolean) => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  const heading = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  async function submit(form: FormData) {
    await run(form);
    // The change may have taken the dialog away already.
    draft?.set(null);
    dialog.current?.close("confirmed");
  }
  function close() {
    const how = dialog.current?.returnValue;
    draft?.set(!how && draft.value ? { ...draft.value, [setAside]: "yes" } : null);
    closed(how === "confirmed");
  }
  // A browser lets a page refuse only the first Escape, unless it knows closedby.
  const holding = { closedby: action.busy ? ("none" as const) : undefined, onCancel: (event: Event) => action.busy && event.preventDefault() };
  return (
    <dialog ref={dialog} class={wide ? "wide" : undefined} aria-labelledby={heading} {...holding} onClose={close}>
      <Form action={action} submit={submit} draft={draft}>
        <h2 id={heading}>{title}</h2>
        {children}
        <Refusal failure={action.failure} />
        {action.busy && progress && <p class="notice busy" role="status">{progress}</p>}
        <div class="row end">
          <button type="button" disabled={action.busy} onClick={() => dialog.current?.close("back")}>
            Back
          </button>
          <button class={danger ? "danger" : "primary"}>{label}</button>
        </div>
      </Form>
    </dialog>
  );
}

/** A button that acts at once. The second click of a double one is not for it: by then it may mean something else. */
export function Do({ label, small, run }: { label: string; small?: boolean; run: () => Promise<unknown> }) {
  const action = useAction();
  return (
    <>
      <button type="button" class={small ? "small" : undefined} aria-busy={action.busy} onClick={(event) => event.detail < 2 && action.run(run)}>
        {label}
      </button>
      <Refusal failure={action.failure} />
    </>
  );
}

export function Copy({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  function copy() {
    // navigator.clipboard is missing on a page that came over plain HTTP.
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    addEventListener("copy", fill);
    setCopied(document.execCommand("copy"));
    removeEventListener("copy", fill);
  }
  return (
    <button type="button" class="small" onClick={copy} onBlur={() => setCopied(false)}>
      {copied ? "Copied" : "Copy"}
    </button>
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
