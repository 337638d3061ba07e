import { get, send, withQuery } from "../../api/http";
import type { Agents, Node, Summary } from "../../api/types";
import { Confirm, Do } from "../../parts/buttons";
import { Dot, Status } from "../../parts/marks";
import { useAccess } from "../../state/access";
import { useLoad } from "../../state/resource";
import { link } from "../../state/route";
import { bytes, count } from "../../text/format";
import { AgentName } from "../agent/name";

const named = 5;

/** `last` means that no other node takes agents. */
type Props = { node: Node; last: boolean };

export function NodeCard({ node, last }: Props) {
  const dead = node.status === "dead";
  return (
    <article class={`card node ${node.status}`} aria-label={`Node ${node.name}`}>
      <div class="row">
        <h2>{node.name}</h2>
        <span class={node.role === "leader" ? "tag accent" : "tag"}>{node.role}</span>
        <span class="grow" />
        <Status is={node.status} />
      </div>
      {node.damaged && <p class="notice bad">Damaged. It is rebuilt from the other nodes once they have a quorum without it.</p>}
      <dl class="facts">
        <div>
          <dt>Awake</dt>
          <dd>{count(node.agents)}</dd>
        </div>
        <div>
          <dt>Lag, in entries</dt>
          <dd>{dead ? "–" : count(node.lag)}</dd>
        </div>
        <div>
          <dt>Free disk</dt>
          <dd class={node.low_on_disk ? "bad" : undefined}>{dead ? "–" : bytes(node.free_disk)}{node.low_on_disk && " (low)"}</dd>
        </div>
      </dl>
      <Residents node={node} />
      <div class="row">
        <span class="hint grow cut" title={node.version}>{[node.http, node.level && `level ${node.level}`, node.version].filter(Boolean).join(" · ")}</span>
        {useAccess().runsCluster && !dead && <Drain node={node} last={last} />}
      </div>
    </article>
  );
}

/** A few of a node's conversations, with those at work first. */
async function readResidents(node: string, signal: AbortSignal) {
  const found: Summary[] = [];
  for (const status of ["running", "parked", "idle"]) {
    if (found.length === named) break;
    const { agents } = await get<Agents>(withQuery("agents", { node, status, limit: named - found.length }), signal);
    found.push(...agents.filter((row) => !found.some(({ id, conversation }) => id === row.id && conversation === row.conversation)));
  }
  return found;
}

function Residents({ node }: { node: Node }) {
  const { data } = useLoad(node.agents ? node.name : null, (signal) => readResidents(node.name, signal), 2000);
  return (
    <ul class="residents">
      {data?.map((agent) => (
        <li key={`${agent.id}\0${agent.conversation}`}>
          <Dot is={agent.status} />
          <AgentName agent={agent.id} conversation={agent.conversation} />
        </li>
      ))}
      {node.agents > named && (
        <li>
          <a href={link("agents", { node: node.name })}>See all {count(node.agents)}</a>
        </li>
      )}
      {!node.agents && <li class="muted">{node.status === "dead" ? "The other nodes take over its work." : "No agent is awake here."}</li>}
    </ul>
  );
}

function Drain({ node, last }: Props) {
  const path = `deployment/nodes/${encodeURIComponent(node.name)}/drain`;
  if (node.status === "draining") return <Do small label="Undrain" run={() => send("DELETE", path)} />;
  return (
    <Confirm small danger={last} label="Drain" title={`Drain node ${node.name}?`} run={() => send("POST", path)}>
      {last ? (
        <p class="notice bad">No other node takes agents. None will run, and no message will be answered, until you undrain a node.</p>
      ) : (
        <p>Its agents move to the other nodes, with their runs and approvals. It takes none until you undrain it, even after a restart.</p>
      )}
    </Confirm>
  );
}
