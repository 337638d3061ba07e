// The parts of the API's shapes that the dashboard reads. docs/reference/shapes.md has them whole.

import type * as whole from "./shapes";

export type Role = "reader" | "messenger" | "approver" | "definer" | "worker" | "owner" | "chatter";
export type Status = "idle" | "running" | "parked" | "asleep";
export type RunStatus = "running" | "waiting" | "completed" | "failed" | "cancelled";
export type Ref = { id: string };
export type Problem = { type: string; message: string };
export type Spend = { tokens: number; usd: number };
export type Target = { agent: string; conversation?: string };
export type Paged = { next: string | null };

export type Token = { id: string; name: string; principal: Ref; roles: Role[]; resources: string[]; created_at: string; expires?: string };
export type Caller = { principal: Ref; roles: Role[]; resources: string[]; token?: Token };

export type Node = {
  name: string;
  agents: number;
  status: "alive" | "suspect" | "dead" | "draining";
  role: "leader" | "voter" | "nonvoter";
  http: string;
  version: string;
  lag: number;
  free_disk: number;
  low_on_disk: boolean;
  damaged?: boolean;
  level: number;
};
export type Nodes = Record<Status, number> & Pick<whole.Nodes, "level" | "quarantines"> & { nodes: Node[]; failures_tolerated: number; problems?: string[]; notes?: string[] };
export type Point = { at: string; turns: number; failed: number; median_ms: number; p95_ms: number; spent: Spend };
export type Traffic = { interval: number; points: Point[] };

export type Summary = {
  id: string;
  conversation?: string;
  status: Status;
  pending: number;
  node: string | null;
  next_run: string | null;
  deferred?: number;
  quarantine?: string;
  spent_today: Spend;
};
export type Retry = { attempt?: number; attempts?: number };
export type Snapshot = Summary & { interrupts: Interrupt[]; activity: { doing: Retry[] } };
export type Agents = Paged & { agents: Summary[] };

export type Webhook = { secret: string; verify?: string; events?: string[] };
export type Trigger = { name: string; prompt: string; every?: string; at?: string; timezone?: string; ask_in?: string; webhook?: Webhook };
export type Definition = {
  template?: string;
  model?: string;
  display_name?: string;
  description?: string;
  instructions?: string;
  tools?: string[];
  policy?: unknown;
  triggers?: Trigger[];
};
export type Defined = { definition: Definition; missing: string[]; warnings?: string[]; next_runs?: Record<string, string> };

export type Budget = { usd?: number; tokens?: number; per: string; shared?: boolean; spent?: Spend; grants: number; exhausted: boolean };
export type Spending = { today: Spend; total: Spend; budgets: Budget[] };

export type Interrupt = {
  id: string;
  reason: "tool_approval" | "model_approval" | "authorization" | "in_doubt";
  message: string;
  tool_call_id?: string;
  name?: string;
  arguments?: unknown;
  labels?: string[];
  chain?: whole.Parent[];
  /** The subagent that asks, when its parent shows the interrupt. */
  agent?: string;
  conversation?: string;
};
export type Waiting = { agent: Ref; conversation?: string; interrupt: Interrupt; sender?: Ref; asked_at: string; expires?: string };
export type Inbox = Paged & { waiting: Waiting[]; total: number };

export type TextStep = { id: string; type: "text" | "thinking"; text: string; live: boolean };
export type ToolStep = Pick<whole.Step, "attachments" | "until"> & { id: string; type: "tool"; name: string; status: string; arguments?: unknown; result?: unknown; error?: Problem };
export type Step = TextStep | ToolStep;
export type UserItem = { id: string; kind: "user"; text?: string; parts?: whole.Part[]; sender?: Ref; at: string };
export type FinishReason = "stop" | "tool_calls" | "length" | "refused";
export type RunItem = {
  id: string;
  kind: "run";
  status: RunStatus;
  steps: Step[];
  model?: string;
  finish_reason?: FinishReason;
  cost_micro_usd?: number;
  started_at: string;
  finished_at?: string;
  error?: Problem;
  interrupts?: Interrupt[];
};
export type Item = UserItem | RunItem;
export type Timeline = Paged & { items: Item[]; cursor: string };

type Counts = { tool_calls: number; input_tokens: number; output_tokens: number; cost_micro_usd: number };
export type Run = Counts & Pick<whole.Run, "parent" | "delegated" | "template" | "copied"> & {
  id: string;
  status: RunStatus;
  started_at: string;
  finished_at?: string;
  duration_ms?: number;
  source?: string;
  finish_reason?: FinishReason;
  error?: Problem;
  cursor?: string;
};
export type Runs = Paged & { runs: Run[]; totals: Counts & { runs: number; failed: number } };

export type Event = {
  id: string;
  type: string;
  time: string;
  sequence?: string;
  traceparent: string;
  data: {
    message?: Ref & { parts?: { type: string; content?: string; name?: string }[] };
    delta?: string;
    request?: { model: string };
    tool?: whole.Tool;
    arguments?: unknown;
    usage?: whole.Usage;
    left_out?: whole.LeftOut[];
    interrupt?: Ref;
    interrupts?: Interrupt[];
    status?: string;
    decision?: string;
    note?: string;
    reason?: string;
    error?: Problem;
    wait_ms?: number;
    cost?: { micro_usd: number } | null;
    node?: string;
    agent?: Ref;
    by?: Ref;
    with?: Ref;
    owner?: string;
    conversation?: string;
    template?: whole.TemplateRef;
    percent?: number;
    resolved_by?: Ref;
    trigger?: { name: string };
    token?: Ref & { name: string };
    secret?: { name: string };
  };
};
export type Events = { events: Event[]; next: string };

export type OfferedTool = { name: string; description?: string; schema: unknown; read_only: boolean; idempotent: boolean; open_world: boolean };
export type Fleet = { nodes: string[]; resources: string[]; tools: OfferedTool[]; names?: string[]; skipped?: { name: string; why: string }[] };
export type Files = Paged & { files: { path: string; size: number; updated_at: string; outside?: boolean }[] };
