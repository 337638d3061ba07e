import { agentPath, parse, send } from "../../api/http";
import type { Definition, Trigger } from "../../api/types";
import { carryOver } from "../../parts/editor";
import { pretty } from "../../text/format";
import { documentOf } from "./definition";

const pathOf = (agent: string, name: string) => agentPath({ agent }, `/triggers/${encodeURIComponent(name)}`);

export async function addTrigger(agent: string, name: string, fields: object) {
  const added = await send<Trigger>("PUT", pathOf(agent, name), fields);
  // Another of the same name in the draft is a true conflict.
  changeDraft(agent, (triggers) => (triggers.some((trigger) => trigger.name === name) ? undefined : [...triggers, added]));
}

export async function removeTrigger(agent: string, name: string) {
  await send("DELETE", pathOf(agent, name));
  changeDraft(agent, (triggers) => triggers.filter((trigger) => trigger.name !== name));
}

/** Triggers are part of the definition, so saving a draft that lacks the change would undo it. */
function changeDraft(agent: string, change: (triggers: Trigger[]) => Trigger[] | undefined) {
  const unlessEmpty = (triggers: Trigger[]) => (triggers.length ? triggers : undefined);
  carryOver(documentOf(agent), (text, typed) => {
    const definition = parse<Definition>(text);
    const written = triggersIn(typed.triggers?.trim() || "[]");
    const [stored, drafted] = [change(definition.triggers ?? []), written && change(written)];
    if (!stored || !drafted) return undefined;
    return { text: pretty({ ...definition, triggers: unlessEmpty(stored) }), typed: { ...typed, triggers: pretty(unlessEmpty(drafted)) } };
  });
}

/** The list that was typed, unless it is unfinished, or writing it out again would lose a part, such as a repeated key. */
function triggersIn(text: string) {
  const bare = (json: string) => json.replace(/\s/g, "");
  try {
    const list = parse<unknown>(text);
    return Array.isArray(list) && list.every(Boolean) && bare(pretty(list)) === bare(text) ? (list as Trigger[]) : undefined;
  } catch {
    return undefined;
  }
}
