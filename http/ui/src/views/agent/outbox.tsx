import { useEffect } from "preact/hooks";
import { agentPath, asFailure, request, send } from "../../api/http";
import type { Target } from "../../api/types";
import { Refusal } from "../../parts/states";
import { useAction } from "../../state/action";
import { bulk, draftOf } from "../../state/draft";
import { useStore } from "../../state/store";
import { plural } from "../../text/format";
import { isLost, lostNames, newID, type Picked, release } from "./attach";

/** A message keeps its ID until the node confirms it, so it is queued once however often it is sent. */
type Outgoing = { id: string; content: string; attached: Picked[]; refusal?: string };

const longestUpload = 180_000;

function post(target: Target, { id, content, attached }: Outgoing) {
  const path = agentPath(target, "/messages");
  if (!attached.length) return send("POST", path, { id, content });
  const blobs = attached.map(({ id, name, mime_type }) => ({ type: "blob", name, mime_type, content: bulk.get(id) }));
  const parts = [...(content.trim() ? [{ type: "text", content }] : []), ...blobs];
  return request(path, { method: "POST", body: JSON.stringify({ id, parts }), signal: AbortSignal.timeout(longestUpload) });
}

/** Whether the node said no to the message itself, and not to the token or the moment. */
const isRefusal = (status: number) => status >= 400 && status < 500 && ![401, 408, 429].includes(status);

/** Such a message waits for its writer. */
const isHeld = ({ refusal, attached }: Outgoing) => refusal !== undefined || attached.some(isLost);

/** The messages that the node has not confirmed. They go one at a time, in order. */
export function useOutbox(target: Target) {
  const action = useAction();
  const queue = draftOf<Outgoing[]>(`outbox:${agentPath(target)}`);
  const unsent = useStore(queue) ?? [];
  const replace = (old: Outgoing, ...by: Outgoing[]) => queue.set(queue.value?.flatMap((each) => (each.id === old.id ? by : each)) ?? null);
  function drop(message: Outgoing) {
    replace(message);
    release(message.attached);
  }
  async function sendAll() {
    for (let first; (first = queue.value?.[0]) && !isHeld(first); ) {
      try {
        await post(target, first);
        drop(first);
      } catch (cause) {
        const failure = asFailure(cause);
        if (!isRefusal(failure.status)) throw failure;
        replace(first, { ...first, refusal: failure.message.replace(/^parts\[\d+\]\S*: /, "") });
      }
    }
  }
  const flush = () => void action.run(sendAll);
  useEffect(() => void (unsent.length && flush()), []);
  return {
    unsent,
    failure: action.failure,
    flush,
    add: (content: string, attached: Picked[]) => queue.set([...(queue.value ?? []), { id: `msg_${newID()}`, content, attached }]),
    discard(message: Outgoing) {
      drop(message);
      flush();
    },
    sendWithoutLost(message: Outgoing) {
      replace(message, { ...message, attached: message.attached.filter((file) => !isLost(file)) });
      flush();
    },
    clear() {
      queue.set(null);
      action.reset();
    },
  };
}

const gist = (messages: Outgoing[]) => messages.map(({ content, attached }) => content.slice(0, 80) || attached[0]?.name).join(" · ");

export function Unsent({ outbox, edit }: { outbox: ReturnType<typeof useOutbox>; edit: () => void }) {
  const { unsent, failure } = outbox;
  const [first, ...later] = unsent;
  if (!first) return null;
  const editing = <button type="button" class="small" onClick={edit}>Edit</button>;
  if (!isHeld(first)) {
    return (
      <>
        <Refusal failure={failure} />
        <p class="row hint unsent">
          <span class="cut grow">{failure ? "Not confirmed" : "Sending"}: {gist(unsent)}</span>
          {failure && <button type="button" class="small" onClick={outbox.flush}>Send again</button>}
          {failure && editing}
        </p>
      </>
    );
  }
  const refused = first.refusal !== undefined;
  const worthSending = first.content.trim() !== "" || !first.attached.every(isLost);
  return (
    <>
      <p class="notice bad" role="alert">
        {refused ? `The node refused this message: ${first.refusal}` : `Lost in the reload: ${lostNames(first.attached)}. Unless the message shows above, it was not sent.`}
      </p>
      <p class="row hint unsent">
        <span class="cut grow">{refused ? "Not sent" : "Not confirmed"}: {gist([first])}</span>
        {!refused && worthSending && <button type="button" class="small" onClick={() => outbox.sendWithoutLost(first)}>Send without it</button>}
        {editing}
        <button type="button" class="small" onClick={() => outbox.discard(first)}>Discard</button>
      </p>
      {later.length > 0 && <p class="hint unsent cut">Behind it, {plural(later.length, "message")} waiting: {gist(later)}</p>}
    </>
  );
}
