import { withQuery } from "../../api/http";
import type { Token } from "../../api/types";
import { Page } from "../../parts/page";
import { useGet } from "../../state/resource";
import { refine, useRoute } from "../../state/route";
import { Log } from "../log";

const subjects: Record<string, string[]> = {
  Agents: ["agent.defined", "agent.moved", "agent.stopped", "agent.forgotten", "agent.exported", "agent.imported", "trigger.set", "trigger.removed"],
  Conversations: ["conversation.cleared", "conversation.forgotten", "conversation.forked", "erasure.requested", "erasure.done", "owner.exported"],
  Templates: ["template.saved", "template.rolled_out", "template.deleted"],
  Tokens: ["token.created", "token.revoked"],
  Secrets: ["secret.set", "secret.deleted", "connection.created", "connection.deleted"],
  Settings: ["settings.changed"],
  Cluster: ["node.drained", "node.undrained", "node.removed", "backup.taken", "backup.restored", "cluster.recovered"],
};

export function Audit() {
  const { subject = "" } = useRoute().query;
  const types = subjects[subject]?.map((name) => `wardrik.${name}`);
  const tokens = useGet<{ tokens: Token[] }>("tokens", 30_000).data?.tokens ?? [];
  const filter = (
    <select aria-label="Subject" value={subject} onChange={(event) => refine({ subject: event.currentTarget.value, page: null })}>
      <option value="">Any subject</option>
      {Object.keys(subjects).map((name) => <option value={name}>{name}</option>)}
    </select>
  );
  return (
    <Page title="Audit log" about="Who defined, moved, stopped, minted, revoked or changed what." actions={filter}>
      <Log path={(query) => withQuery("deployment/audit", { ...query, types })} tokens={tokens} />
    </Page>
  );
}
