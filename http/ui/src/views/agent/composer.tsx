import { agentPath } from "../../api/http";
import type { Target } from "../../api/types";
import { Do } from "../../parts/buttons";
import { draftOf } from "../../state/draft";
import { useStore } from "../../state/store";
import { Attach, Attached, isLost, useAttaching } from "./attach";
import { cancelRun } from "./cancel";
import { Unsent, useOutbox } from "./outbox";

/** `run` is the one that Cancel ends. */
export function Composer({ target, run, sending }: { target: Target; run?: string; sending: () => void }) {
  const typed = draftOf<string>(`message:${agentPath(target)}`);
  const outbox = useOutbox(target);
  const attaching = useAttaching(target);

  function submit(event: Event) {
    event.preventDefault();
    const [content, attached] = [typed.value ?? "", attaching.draft.value ?? []];
    if (attached.some(isLost)) return;
    if (content.trim() || attached.length) {
      attaching.draft.set(null);
      typed.set(null);
      outbox.add(content, attached);
      sending();
    }
    outbox.flush();
  }

  function takeBack() {
    const { unsent } = outbox;
    outbox.clear();
    typed.set([...unsent.map(({ content }) => content), typed.value].filter(Boolean).join("\n"));
    attaching.draft.set([...unsent.flatMap(({ attached }) => attached), ...attaching.parts]);
  }

  const sendOnEnter = (event: KeyboardEvent) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event);
  return (
    <form class="composer" onSubmit={submit}>
      <Unsent outbox={outbox} edit={takeBack} />
      <Attached to={attaching} />
      <textarea
        rows={1}
        aria-label="Message"
        placeholder="Write a message"
        value={useStore(typed) ?? ""}
        onInput={(event) => typed.set(event.currentTarget.value || null)}
        onKeyDown={sendOnEnter}
        onPaste={({ clipboardData }) => !clipboardData?.getData("text/plain") && attaching.add(clipboardData?.files)}
      />
      <Attach to={attaching} />
      {run && <Do key={run} label="Cancel run" run={() => cancelRun(target, run)} />}
      <button class="primary">Send</button>
    </form>
  );
}
