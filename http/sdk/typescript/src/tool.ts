import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { WardrikError } from "./errors.js";

/** What a tool returns to say that its result comes later, by agent.finish with the call's idempotencyKey. */
export const deferred = Symbol.for("wardrik.deferred");

/** On whose behalf a tool runs. */
export type Call = {
  agent: string;
  conversation?: string;
  run: string;
  /** Who sent the message that the run answers. */
  principal?: string;
  /** The call's ID, which is the same each time that it is sent. */
  idempotencyKey: string;
  /** Aborted when the call is cancelled, times out or loses its connection. */
  signal: AbortSignal;
  /** Tells the run's readers how far the call has come. */
  progress(done: number, total?: number): void;
  /** What the call cost in US dollars, which budgets count. It holds for a call that fails, too. */
  costUsd?: number;
};

export type ToolOptions<Input> = {
  name: string;
  description: string;
  /** The arguments, as an object's Standard Schema. */
  input: StandardSchemaV1<unknown, Input> & Partial<StandardJSONSchemaV1>;
  /** What the model is shown, for a library that cannot write a JSON Schema. */
  jsonSchema?: object;
  /** It changes nothing, so it needs no approval by default, and may be run again. */
  readOnly?: boolean;
  /** A second call with the same idempotencyKey does no more, so it may be run again. */
  idempotent?: boolean;
  /** Its results hold outside content, such as a web page, which may try to steer the model. */
  openWorld?: boolean;
};

/** A function that agents can call, as workers/NAME. */
export type Tool = { name: string; listing: object; run(input: unknown, call: Call): Promise<unknown> };

/** Makes a tool. One that is neither readOnly nor idempotent never runs twice without a person's approval. */
export function tool<Input>(options: ToolOptions<Input>, run: (input: Input, call: Call) => unknown): Tool {
  const { name, description, readOnly = false, idempotent = false, openWorld = false } = options;
  const invalid = (why: string) => new WardrikError("invalid_request", `tool ${JSON.stringify(name)}: ${why}`);
  const standard = options.input["~standard"];
  const inputSchema = options.jsonSchema ?? standard.jsonSchema?.input({ target: "draft-2020-12" });
  if (!/^[\w.-]{1,128}$/.test(name)) throw invalid("its name must be 1 to 128 letters, digits, dots, - or _");
  if (!inputSchema) throw invalid(`${standard.vendor} writes no JSON Schema; give one as jsonSchema`);
  if (!("type" in inputSchema) || inputSchema.type !== "object") throw invalid("its input must be an object");
  const annotations = { readOnlyHint: readOnly, idempotentHint: idempotent, openWorldHint: openWorld };
  return {
    name,
    listing: { name, description, inputSchema, annotations },
    async run(input, call) {
      const checked = await standard.validate(input);
      if (checked.issues) throw new Error(`the arguments do not fit: ${checked.issues.map(describe).join("; ")}`);
      return run(checked.value, call);
    },
  };
}

function describe({ path = [], message }: StandardSchemaV1.Issue): string {
  return `${path.map((part) => String(typeof part === "object" ? part.key : part)).join(".")}: ${message}`;
}
