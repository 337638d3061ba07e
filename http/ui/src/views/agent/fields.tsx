import { Failure } from "../../api/http";
import type { Definition } from "../../api/types";
import { Field, jsonOf, Problems, problemsByField, textOf } from "../../parts/form";
import { listed } from "../../text/format";

const texts = ["model", "display_name", "description", "instructions"];

/** Keys with no field of their own are edited together, in the field "more". */
export function problemsOf(failure?: Failure) {
  return problemsByField(failure, ["agent", ...texts, "tools", "policy", "triggers"], "more");
}

export function definitionOf(form: FormData) {
  const more = jsonOf(form, "more") ?? {};
  if (typeof more !== "object" || Array.isArray(more)) throw new Failure(400, "more: must be a JSON object");
  const tools = listed(textOf(form, "tools"));
  const fields = {
    ...Object.fromEntries(texts.map((name) => [name, textOf(form, name) || undefined])),
    tools: tools.length ? tools : undefined,
    policy: jsonOf(form, "policy"),
    triggers: jsonOf(form, "triggers"),
  };
  const repeated = Object.keys(more).find((key) => key in fields);
  if (repeated) throw new Failure(400, `more: ${repeated} has a field of its own`);
  return { ...more, ...fields };
}

const json = (value: unknown) => (value === undefined ? "" : JSON.stringify(value, null, 2));

export function DefinitionFields({ definition, problems, readOnly }: { definition: Definition; problems: Record<string, string[]>; readOnly?: boolean }) {
  const { model, display_name, description, instructions, tools, policy, triggers, ...more } = definition;
  const field = (name: string, initial?: string) => ({ name, initial, readOnly, problems: problems[name] });
  return (
    <>
      <div class="pair">
        <Field {...field("model", model)} label="Model" code hint="Such as anthropic:claude-haiku-4-5." />
        <Field {...field("display_name", display_name)} label="Display name" />
      </div>
      <Field {...field("description", description)} label="Description" rows={1} />
      <Field {...field("instructions", instructions)} label="Instructions" rows={4} />
      <Field {...field("tools", tools?.join(", "))} label="Tools" code hint="Patterns, with commas between: workers/*, files, SERVER/*." />
      <Field {...field("policy", json(policy))} label="Policy" code rows={2} hint='JSON, such as {"allow": ["workers/lookup"], "budget": {"usd": 5}}.' />
      <Field {...field("triggers", json(triggers))} label="Triggers" code rows={2} hint='JSON, such as [{"name": "daily", "every": "0 9 * * *", "prompt": "Sum up."}].' />
      <Field
        {...field("more", json(Object.keys(more).length ? more : undefined))}
        label="Other keys"
        code
        rows={2}
        hint="A JSON object with any of timeout, idle_timeout, max_iterations, retries, model_options, compaction, notify and workspace."
      />
      <Problems of={problems[""]} />
    </>
  );
}
