import { useRef } from "preact/hooks";
import { agentPath, send } from "../../api/http";
import type { Target } from "../../api/types";
import { Do } from "../../parts/buttons";
import { Form, textOf } from "../../parts/form";
import { Refusal } from "../../parts/states";
import { useAction } from "../../state/action";

// crypto.randomUUID is missing on a page that came over plain HTTP.
const newID = () => `msg_${[...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(36)).join("")}`;

export function Composer({ target, busy }: { target: Target; busy: boolean }) {
  const action = useAction();
  const box = useRef<HTMLTextAreaElement>(null);
  // Sending the same text again after a failure reuses its ID, so it is queued only once.
  const unconfirmed = useRef<{ id: string; content: string } | null>(null);

  async function ask(form: FormData) {
    const content = textOf(form, "content");
    if (!content.trim()) return;
    if (unconfirmed.current?.content !== content) unconfirmed.current = { id: newID(), content };
    await send("POST", agentPath(target, "/messages"), unconfirmed.current);
    unconfirmed.current = null;
    if (box.current?.value.startsWith(content)) box.current.value = box.current.value.slice(content.length);
  }

  function sendOnEnter(event: KeyboardEvent) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.current?.form?.requestSubmit();
  }

  return (
    <Form action={action} submit={ask} class="composer">
      <Refusal failure={action.failure} />
      <textarea ref={box} name="content" rows={1} aria-label="Message" placeholder="Write a message" onKeyDown={sendOnEnter} />
      {busy && <Do label="Cancel run" run={() => send("POST", agentPath(target, "/cancel"))} />}
      <button class="primary">Send</button>
    </Form>
  );
}
