import { useState } from "preact/hooks";
import { Failure } from "../../api/http";
import type { Trigger } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Field, textOf, type Typed } from "../../parts/form";
import { useAccess } from "../../state/access";
import { draftOf } from "../../state/draft";
import type { Store } from "../../state/store";
import { listed } from "../../text/format";
import { addTrigger } from "./trigger-edits";
import { schemes, SecretsLink } from "./webhook";

export function NewTrigger({ agent, existing }: { agent: string; existing: Trigger[] }) {
  const draft = draftOf<Typed>(`new trigger:${agent}`);
  async function add(form: FormData) {
    const given = (name: string) => textOf(form, name).trim() || undefined;
    const name = given("name") ?? "";
    if (/^\.{0,2}$/.test(name)) throw new Failure(400, "Give it a name.");
    if (existing.some((trigger) => trigger.name === name)) throw new Failure(409, "There is already a trigger with this name.");
    const secret = given("secret")?.replace(/^\$\{(.*)\}$/, "$1");
    await addTrigger(agent, name, {
      prompt: textOf(form, "prompt"),
      every: given("every"),
      at: form.has("at") ? new Date(textOf(form, "at")).toISOString() : undefined,
      timezone: given("timezone"),
      webhook: secret && { secret: `\${${secret}}`, verify: given("verify"), events: listed(textOf(form, "events")) },
      ask_in: given("ask_in"),
    });
  }
  return (
    <Confirm label="Add a trigger" title="Add a trigger" draft={draft} run={add}>
      <Field name="name" label="Name" code required />
      <When agent={agent} draft={draft} />
      <Field name="prompt" label="Prompt" rows={2} required />
      <Field name="ask_in" label="Conversation" placeholder="The main one" code />
    </Confirm>
  );
}

function When({ agent, draft }: { agent: string; draft: Store<Typed | null> }) {
  const [kind, setKind] = useState(draft.value?.kind ?? "every");
  const owns = useAccess().has("owner");
  return (
    <>
      <label class="field">
        Fires
        <select name="kind" value={kind} onInput={(event) => setKind(event.currentTarget.value)}>
          <option value="every">On a schedule</option>
          <option value="at">Once</option>
          <option value="webhook">When a webhook arrives</option>
        </select>
      </label>
      {kind === "every" && (
        <div class="pair">
          <Field name="every" label="Every" placeholder="0 9 * * 1-5" hint="Cron, or an interval such as 2h." code required />
          <Field name="timezone" label="Time zone" placeholder="UTC" hint="Such as Europe/Lisbon." code />
        </div>
      )}
      {kind === "at" && (
        <label class="field">
          At, in your time zone
          <input type="datetime-local" name="at" required />
        </label>
      )}
      {kind === "webhook" && (
        <>
          <Field name="secret" label="Secret" placeholder="ISSUES_HOOK" hint="The name of a secret of the agent's owner." code required />
          {owns && <p class="hint">No such secret yet? <SecretsLink agent={agent} />. What you have typed here is kept.</p>}
          <div class="pair">
            <label class="field">
              Verified as
              <select name="verify">{Object.keys(schemes).map((name) => <option>{name}</option>)}</select>
            </label>
            <Field name="events" label="Only these events" placeholder="All" code />
          </div>
        </>
      )}
    </>
  );
}
