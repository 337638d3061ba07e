import { useEffect } from "preact/hooks";
import { agentPath, request, send } from "../../api/http";
import type { Part } from "../../api/shapes";
import type { Target } from "../../api/types";
import { Do } from "../../parts/buttons";
import { Refusal } from "../../parts/states";
import { useAction } from "../../state/action";
import { draftOf } from "../../state/draft";
import { useStore } from "../../state/store";
import { Attach, Attached, useAttaching } from "./attach";
import { cancelRun } from "./cancel";

// crypto.randomUUID is missing on a page that came over plain HTTP.
const newID = () => `msg_${[...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("")}`;

/** A message keeps its ID until the node confirms it, so it is queued once however often it is sent. */
type Outgoing = { id: string; content: string; attached: Part[] };

const longestUpload = 180_000;

function post(target: Target, { id, content, attached }: Outgoing) {
  const path = agentPath(target, "/messages");
  if (!attached.length) return send("POST", path, { id, content });
  const parts = [...(content.trim() ? [{ type: "text", content }] : []), ...attached.map((part) => ({ ...part, size: undefined }))];
  return request(path, { method: "POST", body: JSON.stringify({ id, parts }), signal: AbortSignal.timeout(longestUpload) });
}

/** `run` is the one that Cancel ends. */
export function Composer({ target, run, sending }: { target: Target; run?: string; sending: () => void }) {
  const action = useAction();
  const typed = draftOf<string>(`message:${agentPath(target)}`);
  const outbox = draftOf<Outgoing[]>(`outbox:${agentPath(target)}`);
  const attaching = useAttaching(target);
  const unsent = useStore(outbox) ?? [];

  async function sendAll() {
    while (outbox.value?.length) {
      const first = outbox.value[0]!;
      await post(target, first);
      outbox.set(outbox.value?.filter(({ id }) => id !== first.id) ?? null);
    }
  }
  useEffect(() => void (unsent.length && action.run(sendAll)), []);

  function submit(event: Event) {
    event.preventDefault();
    const [content, attached] = [typed.value ?? "", attaching.draft.value ?? []];
    if (content.trim() || attached.length) {
      outbox.set([...(outbox.value ?? []), { id: newID(), content, attached }]);
      attaching.draft.set(null);
      typed.set(null);
      sending();
    }
    void action.run(sendAll);
  }

  function takeBack() {
    typed.set([...unsent.map(({ content }) => content), typed.value].filter(Boolean).join("\n"));
    attaching.draft.set([...unsent.flatMap(({ attached }) => attached), ...attaching.parts]);
    outbox.set(null);
    action.reset();
  }

  const sendOnEnter = (event: KeyboardEvent) => event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event);
  return (
    <form class="composer" onSubmit={submit}>
      <Refusal failure={action.failure} />
      {unsent.length > 0 && (
        <p class="row hint unsent">
          <span class="cut grow">{action.failure ? "Not confirmed" : "Sending"}: {unsent.map(({ content, attached }) => content.slice(0, 80) || attached[0]?.name).join(" · ")}</span>
          {action.failure && <button class="small">Send again</button>}
          {action.failure && <button type="button" class="small" onClick={takeBack}>Edit</button>}
        </p>
      )}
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
