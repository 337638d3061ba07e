import { api, Failure } from "../../api/http";
import type { Message, Part } from "../../api/shapes";
import type { Target } from "../../api/types";
import { Fold } from "../../parts/buttons";
import { Loaded } from "../../parts/states";
import { once, useLoad } from "../../state/resource";
import { plural } from "../../text/format";
import { Json, Value } from "../../text/json";

type Props = { target: Target; run: string; call: string };

async function findRequest({ target: { agent, conversation }, run, call }: Props, signal: AbortSignal) {
  for await (const request of api.agent.requestsAll(agent, run, { conversation, signal })) {
    if (request.id === call) return request;
  }
  throw new Failure(404, "What this call was sent is not on record.");
}

/** What one model call was given. */
export function Sent(props: Props) {
  return (
    <Loaded from={useLoad(props.call, (signal) => findRequest(props, signal), once)}>
      {({ instructions, messages, tools, output }) => (
        <section class="stack tight" aria-label="What it was sent">
          {instructions && <Fold class="call" summary={<Gist title="Instructions" text={instructions} />}><Value value={instructions} /></Fold>}
          {tools.length > 0 && (
            <Fold class="call" summary={<Gist title={plural(tools.length, "tool")} text={tools.map(({ name }) => name).join(", ")} />}><Json value={tools} /></Fold>
          )}
          {output !== undefined && <Fold class="call" summary={<Gist title="Schema" text="The form of the answer" />}><Json value={output} /></Fold>}
          {messages.map(message)}
        </section>
      )}
    </Loaded>
  );
}

const textOf = (part: Part) => part.content ?? part.name ?? part.type.replaceAll("_", " ");

function message({ role, parts = [] }: Message) {
  return (
    <Fold class="call" summary={<Gist title={role ?? "message"} text={parts.map(textOf).join(" · ")} />}>
      {parts.map((part) => <Value value={part.type === "text" ? part.content : part} />)}
    </Fold>
  );
}

function Gist({ title, text }: { title: string; text: string }) {
  return (
    <>
      <strong>{title}</strong>
      <span class="muted cut grow">{text.slice(0, 160)}</span>
    </>
  );
}
