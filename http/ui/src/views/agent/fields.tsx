import { Failure, parse } from "../../api/http";
import type { Definition } from "../../api/types";
import { Field, jsonOf, problemsByField, textOf } from "../../parts/form";
import { listed, pretty } from "../../text/format";
import { likeOriginal } from "../../text/lines";

const texts = ["model", "display_name", "description", "instructions"];

/** Keys with no field of their own are edited together, in the field "more". */
export function problemsOf(failure?: Failure) {
  return problemsByField(failure, ["agent", ...texts, "tools", "policy", "triggers"], "more");
}

/** The definition's text. The fields that hold JSON go into it as they were typed, for the node to judge. */
export function definitionOf(form: FormData, opened = "{}") {
  const more = jsonOf(form, "more") ?? "{}";
  if (!more.startsWith("{")) throw new Failure(400, "more: must be a JSON object");
  const before = parse<Record<string, string | undefined>>(opened);
  const written = (name: string) => likeOriginal(before[name] ?? "", textOf(form, name)) || undefined;
  const tools = listed(textOf(form, "tools"));
  // An empty list takes a template's tools away, and no list would give them back.
  const toolless = parse<Definition>(opened).tools?.length === 0;
  const fields = {
    ...Object.fromEntries(texts.map((name) => [name, pretty(written(name))])),
    tools: tools.length || toolless ? pretty(tools) : undefined,
    policy: jsonOf(form, "policy"),
    triggers: jsonOf(form, "triggers"),
  };
  const repeated = Object.keys(JSON.parse(more)).find((key) => key in fields);
  if (repeated) throw new Failure(400, `more: ${repeated} has a field of its own`);
  const members = Object.entries(fields).map(([name, json]) => json && `"${name}": ${json}`);
  return `{${[...members, more.slice(1, -1).trim()].filter(Boolean).join(", ")}}`;
}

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
      <Field {...field("policy", pretty(policy))} label="Policy" code rows={2} hint='JSON, such as {"allow": ["workers/lookup"], "budget": {"usd": 5}}.' />
      <Field {...field("triggers", pretty(triggers))} label="Triggers" code rows={2} hint='JSON, such as [{"name": "daily", "every": "0 9 * * *", "prompt": "Sum up."}].' />
      <Field
        {...field("more", pretty(Object.keys(more).length ? more : undefined))}
        label="Other keys"
        code
        rows={2}
        hint="A JSON object with any other key, such as template, vars, subagents, memory, fallback, output, timeout or tool_options."
      />
    </>
  );
}
