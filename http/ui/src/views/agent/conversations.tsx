import { useState } from "preact/hooks";
import { withQuery } from "../../api/http";
import type { Agents, Target } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Field, textOf } from "../../parts/form";
import { Dot } from "../../parts/marks";
import { Loaded } from "../../parts/states";
import { useAccess } from "../../state/access";
import { useGet } from "../../state/resource";
import { agentLink, go } from "../../state/route";

export function Conversations({ target: { agent, conversation }, tab }: { target: Target; tab: string }) {
  const [after, setAfter] = useState<string | null>(null);
  const list = useGet<Agents>(withQuery("agents", { agents: agent, after, limit: 15 }));
  const open = async (form: FormData) => go(agentLink({ agent, conversation: textOf(form, "name").trim() }));
  return (
    <section class="card panel">
      <div class="row apart">
        <h2>Conversations</h2>
        <Confirm small label="Open" title="Open a conversation" run={open}>
          <Field name="name" label="Name" required code hint={useAccess().has("messenger") ? "A new one begins with its first message." : undefined} />
        </Confirm>
      </div>
      <Loaded from={list}>
        {({ agents, next }) => (
          <>
            <nav class="list" aria-label="Conversations">
              {agents.map((row) => (
                <a href={agentLink({ agent, conversation: row.conversation }, tab)} aria-current={row.conversation === conversation ? "true" : undefined}>
                  <Dot is={row.status} />
                  <bdi class="cut">{row.conversation ?? "Main"}</bdi>
                </a>
              ))}
            </nav>
            {(after || next) && <button class="small" onClick={() => setAfter(next)}>{next ? "More" : "Back to the first"}</button>}
          </>
        )}
      </Loaded>
    </section>
  );
}
