import { send, withQuery } from "../../api/http";
import type { Agents, Node } from "../../api/types";
import { Confirm, Do } from "../../parts/buttons";
import { Dot, Status } from "../../parts/marks";
import { useAccess } from "../../state/access";
import { useGet } from "../../state/resource";
import { link } from "../../state/route";
import { bytes, count } from "../../text/format";
import { AgentName } from "../agent/name";

const named = 5;

export function NodeCard({ node }: { node: Node }) {
  const dead = node.status === "dead";
  return (
    <article class={`card node ${node.status}`} aria-label={`Node ${node.name}`}>
      <div class="row">
        <h2>{node.name}</h2>
        <span class={node.role === "leader" ? "tag accent" : "tag"}>{node.role}</span>
        <span class="grow" />
        <Status is={node.status} />
      </div>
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
        <span class="hint grow cut" title={node.version}>{[node.http, node.version].filter(Boolean).join(" · ")}</span>
        {useAccess().runsCluster && !dead && <Drain node={node} />}
      </div>
    </article>
  );
}

function Residents({ node }: { node: Node }) {
  const { data } = useGet<Agents>(node.agents ? withQuery("agents", { node: node.name, limit: named }) : null, 2000);
  return (
    <ul class="residents">
      {data?.agents.map((agent) => (
        <li key={`${agent.id}\0${agent.conversation}`}>
          <Dot is={agent.status} />
          <AgentName agent={agent.id} conversation={agent.conversation} />
        </li>
      ))}
      {data?.next && (
        <li>
          <a href={link("agents", { node: node.name })}>See all {count(node.agents)}</a>
        </li>
      )}
      {!node.agents && <li class="muted">{node.status === "dead" ? "The other nodes take over its work." : "No agent is awake here."}</li>}
    </ul>
  );
}

function Drain({ node }: { node: Node }) {
  const path = `deployment/nodes/${encodeURIComponent(node.name)}/drain`;
  if (node.status === "draining") return <Do small label="Undrain" run={() => send("DELETE", path)} />;
  return (
    <Confirm small label="Drain" title={`Drain node ${node.name}?`} run={() => send("POST", path)}>
      <p>Its agents move to the other nodes, with their runs and approvals. It takes none until you undrain it, even after a restart.</p>
    </Confirm>
  );
}
