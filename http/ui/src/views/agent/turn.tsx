import type { RunItem, Step, Target, ToolStep, UserItem } from "../../api/types";
import { Fold } from "../../parts/buttons";
import { Status, Time } from "../../parts/marks";
import { agentLink } from "../../state/route";
import { Clipped } from "../../text/clipped";
import { duration, microDollars } from "../../text/format";
import { exact, Json, Value } from "../../text/json";
import { Markdown } from "../../text/markdown";
import { Question } from "../question";
import { useSteady } from "../steady";

export function Said({ text = "", sender, at }: UserItem) {
  return (
    <div class="said">
      <div class="bubble">
        <Clipped text={text} />
      </div>
      <p class="hint">
        {sender && <bdi>{sender.id} · </bdi>}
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
  const waits = (step: Step) => asked.rows.some((interrupt) => interrupt.tool_call_id === step.id);
  const caveat = run.status === "completed" && caveats[run.finish_reason ?? ""];
  const facts = [
    run.model,
    run.finished_at && duration(Date.parse(run.finished_at) - Date.parse(run.started_at)),
    run.cost_micro_usd && microDollars(run.cost_micro_usd),
  ];
  return (
    <div class={`answer ${run.status}`} aria-busy={run.status === "running"}>
      {steps.map((step) => !waits(step) && <Piece step={step} />)}
      {asked.rows.map((interrupt) => (
        <Question key={interrupt.id} target={target} interrupt={interrupt} paused={asked.settling} />
      ))}
      {caveat && <div class="notice">{caveat}</div>}
      {run.error && (
        <div class="notice bad">
          <Clipped text={run.error.message} />
        </div>
      )}
      <p class="row hint">
        {run.status !== "completed" && <Status is={run.status} />}
        <a href={agentLink(target, "runs", { run: run.id })}>{facts.filter(Boolean).join(" · ") || "Run"}</a>
      </p>
    </div>
  );
}

function Piece({ step }: { step: Step }) {
  if (step.type === "tool") return <Call {...step} />;
  if (step.type === "text") return <Markdown text={step.text} />;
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

function Call({ name, status, arguments: given, result, error }: ToolStep) {
  const summary = (
    <>
      <span class="mono">{name}</span>
      <span class="mono muted cut grow">{exact(given, 0).slice(0, 160)}</span>
      <Status is={status} />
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
