import { agentPath, request, send } from "../../api/http";
import type { Nodes, Summary, Target } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Check, textOf } from "../../parts/form";
import { Loaded } from "../../parts/states";
import { useAccess } from "../../state/access";
import { useGet } from "../../state/resource";
import { agentLink, go } from "../../state/route";

/** A move waits for the tool calls in flight. */
const longestMove = 15 * 60_000;

export function Actions({ target, summary }: { target: Target; summary: Summary }) {
  const access = useAccess();
  const subject = target.conversation ? "this conversation" : "this agent, with all of its conversations";
  function move(form: FormData) {
    const body = JSON.stringify({ node: textOf(form, "node"), live: form.has("live") });
    return request(agentPath(target, "/move"), { method: "POST", body, signal: AbortSignal.timeout(longestMove) });
  }
  const forget = () => send("DELETE", agentPath(target, "/conversation", { forget: "true" })).then(() => go(agentLink({ agent: target.agent })));
  return (
    <>
      {access.has("messenger") && (
        <Confirm danger label="Clear" title="Clear this conversation?" run={() => send("DELETE", agentPath(target, "/conversation"))}>
          <p>The agent forgets what was said in it. Its runs, events and spend stay on record.</p>
        </Confirm>
      )}
      {access.has("definer") && target.conversation && (
        <Confirm danger label="Delete conversation" title={`Delete ${target.conversation}?`} run={forget}>
          <p>This removes it for good, with its messages, runs and events.</p>
        </Confirm>
      )}
      {access.has("definer") && summary.node && (
        <Confirm label="Stop" title={`Stop ${subject}?`} run={() => send("POST", agentPath(target, "/stop"))}>
          <p>A running turn is cancelled, and it sleeps until it is next needed. Approvals and queued messages are kept.</p>
        </Confirm>
      )}
      {access.runsCluster && (
        <Confirm label="Move" title={`Move ${subject}`} run={move} progress="Moving… Calls that are in flight get time to finish first.">
          <Destinations from={summary.node} />
          <Check name="live" on>
            Carry its run and approvals along. Otherwise they are cancelled.
          </Check>
        </Confirm>
      )}
    </>
  );
}

function Destinations({ from }: { from: string | null }) {
  return (
    <Loaded from={useGet<Nodes>("deployment/nodes")}>
      {({ nodes }) => (
        <fieldset class="stack tight">
          <legend>To</legend>
          {nodes.map((node) => (
            <label class="check" key={node.name}>
              <input type="radio" name="node" value={node.name} required disabled={node.name === from || node.status !== "alive"} />
              <span>
                Node {node.name} <span class="muted">{node.name === from ? "has it now" : node.status === "alive" ? `has ${node.agents} awake` : `is ${node.status}`}</span>
              </span>
            </label>
          ))}
        </fieldset>
      )}
    </Loaded>
  );
}
