import type { ToolCall } from "../../api/shapes";
import { eventName } from "../../api/stream";
import type { Event } from "../../api/types";

export type Span = {
  kind: "model" | "tool" | "wait";
  name: string;
  start: number;
  end?: number;
  outcome?: string;
  microUSD?: number;
  call?: ToolCall;
  /** A model call's ID. */
  message?: string;
  leftOut?: Event["data"]["left_out"];
};

const waitsFor = { tool_approval: "Approval", model_approval: "Leave to go on", authorization: "Sign-in", in_doubt: "Call in doubt" };

/** Pairs a run's events, oldest first, into what it spent its time on. */
export function spansOf(events: Event[]) {
  const spans: Span[] = [];
  const open = new Map<string, Span>();
  for (const event of events) {
    const { data } = event;
    const time = Date.parse(event.time);
    const begin = (id: string, kind: Span["kind"], name: string) => {
      if (open.has(id)) return;
      const span = { kind, name, start: time, call: data.tool?.call, message: kind === "model" ? data.message?.id : undefined };
      open.set(id, span);
      spans.push(span);
    };
    const end = (id: string, outcome?: string) => {
      Object.assign(open.get(id) ?? {}, { end: time, outcome, microUSD: data.cost?.micro_usd, leftOut: data.left_out });
      open.delete(id);
    };
    switch (eventName(event)) {
      case "message.started":
        begin(`model ${data.message?.id}`, "model", data.request?.model ?? "Model");
        break;
      case "message.completed":
        end(`model ${data.message?.id}`, data.status);
        break;
      case "tool_call.started":
        begin(`tool ${data.tool?.call.id}`, "tool", data.tool?.name ?? "Tool");
        break;
      case "tool_call.completed":
        end(`tool ${data.tool?.call.id}`, data.status);
        break;
      case "tool_call.denied":
        spans.push({ kind: "tool", name: data.tool?.name ?? "Tool", start: time, end: time, outcome: "denied" });
        break;
      case "message.retrying":
      case "tool_call.retrying":
        spans.push({ kind: "wait", name: "Pause before a retry", start: time, end: time + (data.wait_ms ?? 0) });
        break;
      case "run.interrupted":
        for (const interrupt of data.interrupts ?? []) begin(`wait ${interrupt.id}`, "wait", waitsFor[interrupt.reason]);
        break;
      case "interrupt.resolved":
        end(`wait ${data.interrupt?.id}`, data.decision);
        break;
    }
  }
  return spans;
}
