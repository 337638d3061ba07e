import { api, Failure } from "../../api/http";
import type { Target } from "../../api/types";
import type { Span } from "./spans";

const prefix = "subagents/";
const mostRuns = 1000;

export const delegates = (span: Span) => span.name.startsWith(prefix) && !!span.call;

/** Finds the run that answered a call to a subagent. */
export async function findChild(parent: Target, { name, call }: Span, signal: AbortSignal) {
  const [resolved, own] = await Promise.all([api.agent.resolved(parent.agent, { signal }), api.agent.definition(parent.agent, { signal })]);
  const agent = (resolved.definition ?? own.value.definition).subagents?.[name.slice(prefix.length)]?.agent;
  if (!agent) throw new Failure(404, `The definition no longer has ${name}.`);
  const conversation = (call!.arguments as { conversation?: string } | undefined)?.conversation || call!.id;
  let read = 0;
  for await (const run of api.agent.runsAll(agent, { conversation, signal })) {
    if (run.parent?.call === call!.id) return { target: { agent, conversation }, run };
    if (++read === mostRuns) break;
  }
  throw new Failure(404, `${agent} has no run for this call.`);
}
