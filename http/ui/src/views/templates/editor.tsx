import type { ComponentChildren } from "preact";
import { api, asFailure, Failure, parse, request } from "../../api/http";
import type { Definition, SavedTemplate } from "../../api/shapes";
import { Field, Form, textOf, type Typed } from "../../parts/form";
import { Page } from "../../parts/page";
import { Refusal } from "../../parts/states";
import { useAction } from "../../state/action";
import { draftOf } from "../../state/draft";
import { go } from "../../state/route";
import { pretty } from "../../text/format";
import { ownerAndName, templateLink } from "./address";

const example = { model: "test:echo", instructions: "You answer the customers of {{shop}}." };

export function NewTemplate() {
  return (
    <Page title="New template">
      <Editor name="new" idOf={(form) => textOf(form, "id").trim()} from={example}>
        <Field name="id" label="ID" placeholder="acme/triage" code required />
      </Editor>
    </Page>
  );
}

function exists(id: string) {
  return api.templates.get(...ownerAndName(id)).then(
    () => true,
    (cause) => asFailure(cause).status !== 404 && Promise.reject(cause),
  );
}

/** What is typed is kept under `name`. */
type Props = { name: string; idOf: (form: FormData) => string; from: Definition; children?: ComponentChildren };

/** Saves only drafts, so that no agent changes before someone has seen the difference. */
export function Editor({ name, idOf, from, children }: Props) {
  const action = useAction();
  const typed = draftOf<Typed>(`template:${name}`);
  async function save(form: FormData) {
    const id = idOf(form);
    if (name === "new" && (await exists(id))) throw new Failure(409, `${id} exists already. Open it to add a version.`);
    const path = `templates/${ownerAndName(id).map(encodeURIComponent).join("/")}?draft=true`;
    const response = await request(path, { method: "PUT", body: textOf(form, "definition") });
    typed.set(null);
    go(templateLink(id, { version: parse<SavedTemplate>(await response.text()).version }));
  }
  return (
    <Form action={action} submit={save} draft={typed} class="card padded stack narrow">
      {children}
      <Field
        name="definition"
        label="Definition, as JSON"
        initial={pretty(from)}
        hint="Any key of an agent but triggers, workspace and template. Each agent's vars fill {{NAME}} in the instructions."
        rows={14}
        code
        required
      />
      <Refusal failure={action.failure} />
      <div class="row">
        <button class="primary">Save as a draft</button>
        <span class="hint">No agent gets it until you roll it out.</span>
      </div>
    </Form>
  );
}
