import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { agentPath, get, request, send } from "../api/http";
import type { Interrupt, Target, Waiting } from "../api/types";
import { Do, wasOpen } from "../parts/buttons";
import { Field, Form, textOf, type Typed } from "../parts/form";
import { Time } from "../parts/marks";
import { Refusal } from "../parts/states";
import { useAccess } from "../state/access";
import { useAction } from "../state/action";
import { draftOf } from "../state/draft";
import { Arguments, exact } from "../text/json";
import { OutLink } from "../text/markdown";
import { AgentName } from "./agent/name";
import { Amend } from "./amend";
import { Chain } from "./chain";
import { type Outcome, useOutcome } from "./outcome";

// The node's questions speak of approving and denying, so every button does.
const wording = {
  tool_approval: { kind: "Needs approval", yes: "Approve", no: "Deny", heard: true },
  model_approval: { kind: "Asks to go on", yes: "Approve: go on", no: "Deny: end the run", heard: false },
  authorization: { kind: "Needs a sign-in", yes: null, no: "Deny", heard: true },
  in_doubt: { kind: "May have run", yes: "Approve: run it again", no: "Deny: go on without it", heard: true },
};

/** A click in a card's first moments was aimed at whatever was there before. */
const armAfter = 600;

/** `asked` is the inbox's row for it, and `gone` means that its list no longer has it. */
type Props = { target: Target; interrupt: Interrupt; asked?: Waiting; gone?: boolean };

/** What a run waits for, the means to answer it and, in their place, what became of it. */
export function Question({ target, interrupt, asked, gone }: Props) {
  const { kind } = wording[interrupt.reason];
  const doubtful = interrupt.reason === "in_doubt";
  const [outcome, setOutcome] = useState<Outcome | undefined>(undefined);
  const heading = !outcome ? kind : !outcome.decision ? "Ended" : outcome.decision === "approved" ? "Approved" : "Denied";
  const amended = outcome?.arguments;
  return (
    <article class={`card question ${interrupt.reason}${gone ? " over" : ""}`} aria-label={`${heading}: ${interrupt.name ?? "the model"}`}>
      <div class="row">
        <span class={`status ${doubtful ? "bad" : "warn"}`}><span class="as-wide" data-as={kind}>{heading}</span></span>
        {interrupt.name && <h2 class="mono">{interrupt.name}</h2>}
        <span class="grow" />
        {asked && <AgentName {...target} />}
      </div>
      {asked && (
        <p class="hint">
          Asked {asked.sender && <>for <bdi>{asked.sender.id}</bdi> </>}at <Time at={asked.asked_at} />.{" "}
          {asked.expires && <>It is denied at <Time at={asked.expires} /> unless someone decides.</>}
        </p>
      )}
      <Chain target={target} interrupt={interrupt} />
      <p class="plain">{interrupt.message}</p>
      {interrupt.arguments !== undefined && (
        <div class="arguments">
          <Arguments value={interrupt.arguments} />
          {amended !== undefined && <div class="amended" tabIndex={0}><Arguments value={amended} /></div>}
        </div>
      )}
      {interrupt.labels?.includes("outside") && (
        <p class="notice warn">This conversation has read outside content, such as a webhook or a web page, which may have put the model up to this.</p>
      )}
      {doubtful && <Doubt call={interrupt.tool_call_id} />}
      <Answer {...{ target, interrupt, gone }} decided={setOutcome} />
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

type Click = { decision: "approved" | "rejected"; text?: string; amended?: boolean };

function Answer({ target, interrupt, gone, decided }: Props & { decided: (outcome?: Outcome) => void }) {
  const action = useAction();
  const decides = useAccess().has("approver");
  const [click, setClick] = useState<Click | undefined>(undefined);
  const [armed, setArmed] = useState(false);
  useEffect(() => void setTimeout(() => setArmed(true), armAfter), []);
  const asker = interrupt.agent ? { agent: interrupt.agent, conversation: interrupt.conversation } : target;
  const { outcome, stillWaiting } = useOutcome(asker, interrupt.id, !!(gone || click) && !action.busy);
  const note = draftOf<Typed>(`note:${agentPath(asker)}#${interrupt.id}`);
  const amendment = draftOf<Typed>(`arguments:${agentPath(asker)}#${interrupt.id}`);
  const [amending, setAmending] = useState(decides && wasOpen(amendment));
  useEffect(() => outcome && note.set(null), [outcome]);
  useLayoutEffect(() => decided(outcome), [outcome]);

  const { yes, no, heard } = wording[interrupt.reason];
  const route = (last: string) => agentPath(target, `/interrupts/${encodeURIComponent(interrupt.id)}/${last}`);
  function decide(form: FormData) {
    const text = textOf(form, "text").trim() || undefined;
    const approves = form.get("verdict") === "approve";
    setClick({ decision: approves ? "approved" : "rejected", text });
    return approves ? send("POST", route("approve"), { note: text }) : send("POST", route("deny"), { reason: text });
  }
  function approveWith(json: string) {
    const text = note.value?.text?.trim() || undefined;
    setClick({ decision: "approved", text, amended: true });
    return request(route("approve"), { method: "POST", body: `{"note": ${JSON.stringify(text ?? "")}, "arguments": ${json}}` });
  }
  const disabled = !armed || !!outcome || action.done || (gone && !stillWaiting);
  // A parent is not told of its subagent's arguments if they are very long.
  const unseen = !!interrupt.agent && interrupt.reason === "tool_approval" && interrupt.arguments === undefined;
  // Neither answer to a doubt is the safe one, so neither is urged.
  const urged = interrupt.reason === "in_doubt" ? undefined : "primary";
  const placeholder = heard ? "Optional. The model reads it." : "Optional. It goes in the log, and not to the model.";
  const form = (
    <Form action={action} submit={decide} draft={note} class="stack tight">
      {/* In a text area, Enter decides nothing. */}
      {decides && <Field name="text" label="Note or reason" placeholder={placeholder} rows={1} readOnly={!!outcome} />}
      {!outcome && action.failure && (action.failure.status !== 409 || stillWaiting) && <Refusal failure={action.failure} />}
      {unseen && <p class="hint">The arguments are too long to show here. Read and approve them in <AgentName {...asker} />.</p>}
      {/* The outcome lies over the buttons, so that the card keeps its height and moves no other. */}
      <div class="row verdicts">
        {decides ? (
          <>
            {yes ? <button class={urged} name="verdict" value="approve" disabled={disabled || unseen}>{yes}</button> : <SignInLink path={route("authorization")} />}
            <button name="verdict" value="deny" disabled={disabled}>{no}</button>
            {interrupt.reason === "tool_approval" && <button type="button" aria-haspopup="dialog" disabled={disabled || unseen} onClick={() => setAmending(true)}>Edit…</button>}
          </>
        ) : (
          <p class="hint">Deciding takes the role approver.</p>
        )}
        {outcome && <Decided outcome={outcome} click={click} asked={interrupt.arguments} />}
      </div>
    </Form>
  );
  return (
    <>
      {form}
      {amending && <Amend interrupt={interrupt} draft={amendment} approve={approveWith} closed={() => setAmending(false)} />}
    </>
  );
}

/** `asked` is the model's arguments, if the card has them. */
type Decision = { outcome: Outcome; click?: Click; asked?: unknown };

function Decided({ outcome: { decision, resolved_by, note, reason, arguments: amended }, click, asked }: Decision) {
  const { principal } = useAccess().caller;
  // The node takes a repeat of a colleague's verdict without complaint, so its answer does not tell.
  const counted = click?.decision === decision && resolved_by?.id === principal.id && click?.text === (note ?? reason) && !!click?.amended === !!amended;
  const lost = click && !counted;
  const verdict = `${decision === "approved" ? "Approved" : "Denied"} by ${resolved_by?.id ?? "the cluster"}`;
  return (
    <p class={`notice outcome ${lost ? "bad" : decision === "approved" ? "good" : "quiet"}`} role={lost ? "alert" : "status"} tabIndex={0}>
      {lost && <strong>Your click did nothing. </strong>}
      {decision ? `${verdict}.` : "It no longer waits, and the log has no decision: its run may have been cancelled."} {note ?? reason}
      {amended !== undefined && asked === undefined && <> It runs with <code>{exact(amended, 0)}</code>.</>}
      {amended !== undefined && asked !== undefined && <> It runs with the arguments above, in place of <code>{exact(asked, 0)}</code>.</>}
    </p>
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
