import { useState } from "preact/hooks";
import { agentPath, get, send } from "../api/http";
import type { Interrupt, Target } from "../api/types";
import { Do } from "../parts/buttons";
import { Field, Form, textOf } from "../parts/form";
import { Refusal } from "../parts/states";
import { useAccess } from "../state/access";
import { useAction } from "../state/action";
import { Json } from "../text/json";
import { OutLink } from "../text/markdown";
import { AgentName } from "./agent/name";

const wording = {
  tool_approval: { kind: "Needs approval", yes: "Approve", no: "Deny" },
  model_approval: { kind: "Asks to go on", yes: "Go on", no: "End the run" },
  authorization: { kind: "Needs a sign-in", yes: null, no: "Deny" },
  in_doubt: { kind: "May have run", yes: "Run it again", no: "Go on without it" },
};

type Props = { target: Target; interrupt: Interrupt; named?: boolean; paused?: boolean };

/** What a run waits for, and the means to answer it. */
export function Question({ target, interrupt, named, paused }: Props) {
  const { kind } = wording[interrupt.reason];
  const doubtful = interrupt.reason === "in_doubt";
  return (
    <article class={`card question ${interrupt.reason}`} aria-label={`${kind}: ${interrupt.name ?? "the model"}`}>
      <div class="row">
        <span class={`status ${doubtful ? "bad" : "warn"}`}>{kind}</span>
        {interrupt.name && <h2 class="mono">{interrupt.name}</h2>}
        <span class="grow" />
        {named && <AgentName {...target} />}
      </div>
      <p class="plain">{interrupt.message}</p>
      {interrupt.arguments !== undefined && <Json value={interrupt.arguments} />}
      {interrupt.labels?.includes("outside") && (
        <p class="notice warn">This conversation has read outside content, such as a webhook or a web page, which may have put the model up to this.</p>
      )}
      {doubtful && <Doubt call={interrupt.tool_call_id} />}
      {useAccess().has("approver") ? <Answer {...{ target, interrupt, paused }} /> : <p class="hint">Deciding takes the role approver.</p>}
    </article>
  );
}

function Doubt({ call }: { call?: string }) {
  return (
    <dl class="choices">
      <dt>What happened</dt>
      <dd>
        The call was sent, and its answer was lost. Look in the system that it acts on: its idempotency key is <code>{call}</code>.
        If the cluster has been restored or recovered, search by the arguments too: it may have run under another key.
      </dd>
      <dt>{wording.in_doubt.yes}</dt>
      <dd>Sends the same call with the same key. If the first one went through and the tool ignores the key, it happens twice.</dd>
      <dt>{wording.in_doubt.no}</dt>
      <dd>Sends nothing. The model is told that the call may have run, and gets your note.</dd>
    </dl>
  );
}

function Answer({ target, interrupt, paused }: Props) {
  const action = useAction();
  const { yes, no } = wording[interrupt.reason];
  const route = (last: string) => agentPath(target, `/interrupts/${encodeURIComponent(interrupt.id)}/${last}`);
  function decide(form: FormData) {
    const text = textOf(form, "text").trim() || undefined;
    return form.get("verdict") === "approve" ? send("POST", route("approve"), { note: text }) : send("POST", route("deny"), { reason: text });
  }
  const disabled = paused || action.done;
  // Neither answer to a doubt is the safe one, so neither is urged.
  const urged = interrupt.reason === "in_doubt" ? undefined : "primary";
  return (
    <Form action={action} submit={decide} class="stack tight">
      {/* In a text area, Enter decides nothing. */}
      <Field name="text" label="Note or reason" placeholder="Optional. The model reads it." rows={1} />
      <Refusal failure={action.failure} />
      <div class="row verdicts">
        {yes ? <button class={urged} name="verdict" value="approve" disabled={disabled}>{yes}</button> : <SignInLink path={route("authorization")} />}
        <button name="verdict" value="deny" disabled={disabled}>{no}</button>
      </div>
    </Form>
  );
}

function SignInLink({ path }: { path: string }) {
  const [found, setFound] = useState<{ url: string; code?: string } | undefined>(undefined);
  if (!found) return <Do label="Get the sign-in link" run={async () => setFound(await get(path))} />;
  return (
    <p>
      <OutLink to={found.url}>Sign in</OutLink> {found.code && <>with the code <code>{found.code}</code></>}
    </p>
  );
}
