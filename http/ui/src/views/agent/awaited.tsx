import { resultOf } from "../../../../sdk/typescript/src/index";
import { api } from "../../api/http";
import type { RunningCall } from "../../api/shapes";
import type { Target } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Check, Field, textOf } from "../../parts/form";
import { Time } from "../../parts/marks";
import { useAccess } from "../../state/access";
import { draftOf } from "../../state/draft";
import { useLoad } from "../../state/resource";
import { duration } from "../../text/format";

/** The calls whose tools said that the result would come later. */
export function Awaited({ target }: { target: Target }) {
  const { agent, conversation } = target;
  const { data } = useLoad(`${agent} ${conversation}`, (signal) => api.agent.calls(agent, { conversation, signal }), 3000);
  const calls = data?.calls.filter((call) => call.until) ?? [];
  if (!calls.length) return null;
  return (
    <section class="card panel" aria-label="Awaiting a result">
      <h2>Awaiting a result</h2>
      {calls.map((call) => <Call key={call.id} target={target} call={call} />)}
    </section>
  );
}

function Call({ target: { agent, conversation }, call }: { target: Target; call: RunningCall }) {
  const access = useAccess();
  function post(form: FormData) {
    const text = textOf(form, "result");
    return api.agent.finish(agent, call.id, resultOf(form.has("failed") ? new Error(text) : text), { conversation });
  }
  // A subagent's answer comes only from its own run.
  const postable = access.has("owner") && !call.name.startsWith("subagents/");
  return (
    <div class="stack tight">
      <div>
        <p class="mono">{call.name}</p>
        <p class="hint">For {duration(call.elapsed_ms)} so far. It times out <Time at={call.until} relative />.</p>
      </div>
      <div class="row">
        {postable && (
          <Confirm small label="Post a result" title={`Answer for ${call.name}?`} draft={draftOf(`result:${call.id}`)} run={post}>
            <p>The model takes this as the result of the call <code>{call.id}</code>. If the tool posts its own later, that is refused.</p>
            <Field name="result" label="Result" rows={4} required />
            <Check name="failed">The call failed</Check>
          </Confirm>
        )}
        {access.has("messenger") && (
          <Confirm small danger label="Stop waiting" title={`Stop waiting for ${call.name}?`} run={() => api.agent.kill(agent, call.id, { conversation })}>
            <p>The model is told that the call was stopped, and the run goes on. What the tool has done so far stands.</p>
          </Confirm>
        )}
      </div>
    </div>
  );
}
