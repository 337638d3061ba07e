import { type ComponentChildren, Fragment } from "preact";
import { useRef, useState } from "preact/hooks";
import type { RunItem, Step, Target, ToolStep, UserItem } from "../../api/types";
import { Copy, Fold } from "../../parts/buttons";
import { Status, Time } from "../../parts/marks";
import { agentLink } from "../../state/route";
import { Clipped } from "../../text/clipped";
import { duration, microDollars } from "../../text/format";
import { exact, Json, Value } from "../../text/json";
import { Markdown } from "../../text/markdown";
import { Question } from "../question";
import { useSteady } from "../steady";
import { Attachments } from "./attachments";

export function Said({ target, id, text, parts, sender, at, queued }: UserItem & { target: Target; queued: boolean }) {
  return (
    <div class="said">
      {text && (
        <div class="bubble">
          <Clipped text={text} />
        </div>
      )}
      <Attachments target={target} of={id} parts={parts} />
      <p class="hint">
        {queued && <span class="tag">Queued</span>} {sender && <bdi>{sender.id} · </bdi>}
        <Time at={at} />
      </p>
    </div>
  );
}

const caveats: Record<string, string> = {
  length: "This answer was cut off at its limit of tokens.",
  refused: "The model refused to go on, so this answer may not be whole.",
};

export function Answer({ target, run, steps }: { target: Target; run: RunItem; steps: Step[] }) {
  const asked = useSteady(run.interrupts ?? [], (interrupt) => interrupt.id);
  const about = (step: Step) => asked.filter(({ row }) => row.tool_call_id === step.id);
  // The timeline has a call as running from when the model makes it.
  const shown = (step: Step) => (step.type === "tool" && about(step).some(({ gone }) => !gone) ? { ...step, status: "waiting" } : step);
  const card = ({ key, row, gone }: (typeof asked)[number]) => <Question key={key} target={target} interrupt={row} gone={gone} />;
  // An answer that is read as it is written is never folded.
  const [watched] = useState(!run.finished_at);
  const [raw, setRaw] = useState(false);
  const text = steps.flatMap((step) => (step.type === "text" ? step.text : [])).join("\n\n");
  const broken = text && (run.status === "cancelled" || run.status === "failed");
  const caveat = broken ? "This answer was cut off when its run ended." : run.status === "completed" && caveats[run.finish_reason ?? ""];
  const facts = [
    run.model,
    run.finished_at && duration(Date.parse(run.finished_at) - Date.parse(run.started_at)),
    run.cost_micro_usd && microDollars(run.cost_micro_usd),
  ];
  return (
    <div class={`answer ${run.status}`} aria-busy={run.status === "running"}>
      {steps.map((step) => (
        <Fragment key={step.id}>
          <Piece step={shown(step)} raw={raw} open={watched} />
          {about(step).map(card)}
          {step.type === "tool" && step.attachments && (
            <Later held={about(step).length > 0 && asked.some(({ gone }) => !gone)}>
              <Attachments target={target} of={step.id} parts={step.attachments} />
            </Later>
          )}
        </Fragment>
      ))}
      {asked.filter(({ row }) => !steps.some((step) => step.id === row.tool_call_id)).map(card)}
      {caveat && <div class="notice">{caveat}</div>}
      {run.error && (
        <div class="notice bad">
          <Clipped text={run.error.message} />
        </div>
      )}
      <p class="row hint">
        {run.status !== "completed" && <Status is={run.status} />}
        <a href={agentLink(target, "runs", { run: run.id })}>{facts.filter(Boolean).join(" · ") || "Run"}</a>
        {text && <Copy text={text} />}
        {text && <button class="small" aria-pressed={raw} onClick={() => setRaw(!raw)}>Raw</button>}
      </p>
    </div>
  );
}

/** Holds back what would push a waiting card down. Once it is shown, it stays. */
function Later({ held, children }: { held: boolean; children: ComponentChildren }) {
  const shown = useRef(false);
  shown.current ||= !held;
  return <>{shown.current && children}</>;
}

function Piece({ step, raw, open }: { step: Step; raw: boolean; open: boolean }) {
  if (step.type === "tool") return <Call {...step} />;
  if (step.type === "text") return raw ? <Clipped text={step.text} open={open} /> : <Markdown text={step.text} open={open} />;
  const summary = (
    <>
      {step.live ? "Thinking" : "Reasoning"}
      <span class="cut">{step.live ? step.text.slice(-80) : step.text.slice(0, 160)}</span>
    </>
  );
  return (
    <Fold class="reasoning" summary={summary}>
      <Markdown text={step.text} />
    </Fold>
  );
}

function Call({ name, status, arguments: given, result, error, until }: ToolStep) {
  const summary = (
    <>
      <span class="mono cut" title={name}>{name}</span>
      <span class="mono muted cut grow">{exact(given, 0).slice(0, 160)}</span>
      {until && status === "running" ? <span class="status warn">awaits its result</span> : <Status is={status} />}
    </>
  );
  return (
    <Fold class="call" summary={summary}>
      <p class="hint">Arguments</p>
      <Json value={given ?? {}} />
      {(error || result !== undefined) && (
        <>
          <p class="hint">{error ? "Error" : "Result"}</p>
          <Value value={error?.message ?? result} />
        </>
      )}
    </Fold>
  );
}
