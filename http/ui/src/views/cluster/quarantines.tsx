import { api } from "../../api/http";
import type { Quarantine } from "../../api/shapes";
import { Confirm } from "../../parts/buttons";
import { Time } from "../../parts/marks";
import { type Column, Table } from "../../parts/table";
import { useAccess } from "../../state/access";
import { AgentName } from "../agent/name";

/** The conversations that no node could run. */
export function Quarantines({ of }: { of?: Quarantine[] }) {
  const cancels = useAccess().has("messenger");
  if (!of?.length) return null;
  const columns: Column<Quarantine>[] = [
    ["Quarantined", ({ agent, conversation }) => <AgentName agent={agent.id} conversation={conversation} />],
    ["Because", ({ cause }) => cause],
    ["In the log of", ({ node }) => node],
    ["Since", ({ since }) => <Time at={since} relative />],
    ["Release", (row) => cancels && <Release {...row} />, "actions"],
  ];
  return <Table rows={of} id={({ agent, conversation }) => `${agent.id}\0${conversation}`} columns={columns} />;
}

function Release({ agent, conversation }: Quarantine) {
  return (
    <Confirm small label="Try again" title={`Try ${agent.id} again?`} run={() => api.agent.cancel(agent.id, { conversation })}>
      <p>Its current turn is cancelled, and a node takes it up again. If the cause is still there, it comes back to this list.</p>
    </Confirm>
  );
}
