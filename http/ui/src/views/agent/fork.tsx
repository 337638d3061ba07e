import { api } from "../../api/http";
import type { Target } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Field, textOf } from "../../parts/form";
import { agentLink, go } from "../../state/route";

/** Copies a conversation up to the cursor `at`, and opens the copy. */
export function Fork({ target, at }: { target: Target; at: string }) {
  async function run(form: FormData) {
    const to = { agent: textOf(form, "agent").trim(), conversation: textOf(form, "conversation").trim() || undefined };
    await api.agent.fork(target.agent, { at, to }, { conversation: target.conversation });
    go(agentLink(to));
  }
  return (
    <Confirm small label="Fork from here" title="Fork from here" run={run}>
      <p>The copy has what was said up to the end of this run. It has no queued messages, calls or approvals, so nothing runs twice.</p>
      <Field name="agent" label="Agent" initial={target.agent} hint="A new one gets the files too, and the definition without its triggers." code required />
      <Field name="conversation" label="New conversation" initial="fork" hint="Leave it empty for a new agent's main one." code />
    </Confirm>
  );
}
