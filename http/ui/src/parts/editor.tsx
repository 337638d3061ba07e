import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { asFailure, Failure } from "../api/http";
import { useAction } from "../state/action";
import { type Document, save, type Version } from "../state/document";
import { draftOf } from "../state/draft";
import { once, useLoad } from "../state/resource";
import { useStore } from "../state/store";
import { Dialog } from "./buttons";
import { DocumentDifference } from "./difference";
import { Form, Save, type Typed } from "./form";
import { History } from "./history";
import { Loaded } from "./states";

type Props = {
  document: Document;
  /** The text to send for what the form holds. */
  textOf: (form: FormData, opened: string) => string;
  /** Sorts a refusal's problems by field. Those under "" are shown beside Save. */
  problemsOf?: (failure?: Failure) => Record<string, string[]>;
  /** Whether to show the difference, and ask, before saving. */
  review?: boolean;
  readOnly?: boolean;
  saved?: () => void;
  children: (text: string, problems: Record<string, string[]>) => ComponentChildren;
};

/** The version that an edit began from, and the text of a save that got no answer. */
type Origin = { base: Version; unanswered?: string };

const typedIn = (document: Document) => draftOf<Typed>(`edit:${document.path}`);
export const isEdited = (document: Document) => typedIn(document).value !== null;
const originOf = (document: Document) => draftOf<Origin>(`origin:${document.path}`);

/** The paths of the documents whose forms are on the page. */
const onPage = new Set<string>();

/**
 * Works a change that this tab has saved from another view into an unsaved edit, and into the text that it began from.
 * If `change` gives nothing, or the form is open and would not show it, the next save meets it as a conflict.
 */
export function carryOver(document: Document, change: (text: string, typed: Typed) => { text: string; typed: Typed } | undefined) {
  const [typed, origin] = [typedIn(document), originOf(document)];
  if (!typed.value || !origin.value || onPage.has(document.path)) return;
  const changed = change(origin.value.base.text, typed.value);
  if (!changed) return;
  // The tag stays, so that saving still looks for anyone else's change.
  origin.set({ ...origin.value, base: { ...origin.value.base, text: changed.text } });
  typed.set(changed.typed);
}

/** Edits a document, and loses neither what was typed nor what someone else has saved meanwhile. */
export function Editor(props: Props) {
  const { document } = props;
  const [opening, setOpening] = useState(0);
  function reopen() {
    typedIn(document).set(null);
    setOpening(opening + 1);
  }
  const stored = useLoad(`${document.path}#${opening}`, document.read, once);
  return <Loaded from={stored}>{(version) => <Opened key={opening} {...props} stored={version} reopen={reopen} />}</Loaded>;
}

const besideSave = (failure?: Failure): Record<string, string[]> => (failure ? { "": [failure.message] } : {});

function Opened({ document, textOf, problemsOf = besideSave, review, readOnly, saved, children, stored, reopen }: Props & { stored: Version; reopen: () => void }) {
  const action = useAction();
  const typed = typedIn(document);
  const origin = originOf(document);
  useLayoutEffect(() => {
    onPage.add(document.path);
    return () => void onPage.delete(document.path);
  }, [document.path]);
  const [opened] = useState(() => {
    if (!typed.value || !origin.value) origin.set({ base: stored });
    return origin.value!.base.text;
  });
  const [asking, setAsking] = useState<{ text: string; theirs?: Version } | null>(null);
  const edited = useStore(typed) !== null;

  async function write(text: string, over: Version) {
    const sent = typed.value;
    const outcome = await save(document, over, text, origin.value!.unanswered).catch((cause) => {
      if (asFailure(cause).passing) origin.set({ base: over, unanswered: text });
      throw cause;
    });
    if ("theirs" in outcome) {
      setAsking({ text, theirs: outcome.theirs });
      throw new Failure(409, "Not saved: it has changed since you opened it. Your edit is kept.");
    }
    origin.set({ base: outcome.saved });
    if (typed.value !== sent) return;
    typed.set(null);
    saved?.();
  }

  async function submit(form: FormData) {
    const text = textOf(form, opened);
    if (review) setAsking({ text });
    else await write(text, origin.value!.base);
  }

  const { base } = origin.value!;
  const problems = problemsOf(action.failure);
  return (
    <>
      <Form action={action} submit={submit} draft={typed} class="card padded stack">
        {children(opened, problems)}
        {!readOnly && (
          <Save done={action.done && !edited && !asking} problems={problems[""]}>
            {edited && <button type="button" onClick={reopen}>Discard my edit</button>}
          </Save>
        )}
      </Form>
      {asking && (
        <Dialog
          key={asking}
          wide
          title={asking.theirs ? "It has changed since you opened it" : "Save these changes?"}
          label={asking.theirs ? "Save mine over it" : "Save"}
          danger={!!asking.theirs}
          run={async () => void action.run(() => write(asking.text, asking.theirs ?? base))}
          closed={(confirmed) => {
            setAsking((now) => (now === asking ? null : now));
            if (!confirmed && !asking.theirs) action.reset();
          }}
        >
          {asking.theirs && <p>This change was saved meanwhile, and yours would undo it. Go back to work it into your edit, which is kept.</p>}
          <DocumentDifference document={document} from={base.text} to={asking.theirs?.text ?? asking.text} />
        </Dialog>
      )}
      {document.history && <History document={document} current={stored} restored={readOnly ? undefined : reopen} />}
    </>
  );
}
