import { agentPath, api, asFailure, Failure, parse, request, send } from "../../api/http";
import type { Definition } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Download } from "../../parts/download";
import { Editor } from "../../parts/editor";
import { Field, Form, Save, textOf, type Typed } from "../../parts/form";
import { Page } from "../../parts/page";
import { useAccess } from "../../state/access";
import { useAction } from "../../state/action";
import { jsonDocument } from "../../state/document";
import { draftOf } from "../../state/draft";
import { agentLink, go, link, useRoute } from "../../state/route";
import { resourceOf } from "../admin/reach";
import { DefinitionFields, definitionOf, problemsOf } from "./fields";

export const documentOf = (agent: string) => jsonDocument(agentPath({ agent }), agentPath({ agent }, "/definition"), "definition");

export function NewAgent() {
  const action = useAction();
  const access = useAccess();
  const { template } = useRoute().query;
  const draft = draftOf<Typed>(`new agent:${template ?? ""}`);
  async function create(form: FormData) {
    const agent = textOf(form, "agent").trim();
    // A browser would resolve these as folders, and send the request elsewhere.
    if (/^\.{0,2}$/.test(agent)) throw new Failure(400, "agent: give it a name");
    if (!access.reaches(resourceOf(agent))) {
      throw new Failure(403, `agent: your token reaches only ${access.caller.resources.join(", ")}, and this would be ${resourceOf(agent)}`);
    }
    const body = definitionOf(form);
    // Defining replaces, which is not what someone who creates expects.
    const taken = await documentOf(agent).read().catch((cause) => (asFailure(cause).status === 404 ? undefined : Promise.reject(cause)));
    if (taken) throw new Failure(409, "agent: there is already an agent with this ID");
    await request(agentPath({ agent }), { method: "PUT", body });
    draft.set(null);
    go(agentLink({ agent }));
  }
  const problems = problemsOf(action.failure);
  return (
    <Page title="New agent" about={template && `What you leave empty comes from the template ${template}. Give its vars under "Other keys".`}>
      <Form action={action} submit={create} draft={draft} class="card padded stack narrow">
        <Field name="agent" label="ID" placeholder={`${access.org ?? "acme"}/support`} hint="A name, org/name or org/@person/name." code required problems={problems.agent} />
        <DefinitionFields definition={template ? { template } : { model: "test:echo" }} problems={problems} />
        <Save label="Create agent" problems={problems[""]} />
      </Form>
    </Page>
  );
}

export function EditDefinition({ agent }: { agent: string }) {
  const defines = useAccess().has("definer");
  const forget = () => send("DELETE", agentPath({ agent })).then(() => go(link("agents")));
  return (
    <>
      <Editor document={documentOf(agent)} textOf={definitionOf} problemsOf={problemsOf} readOnly={!defines}>
        {(text, problems) => <DefinitionFields definition={parse<Definition>(text)} problems={problems} readOnly={!defines} />}
      </Editor>
      <div class="row end">
        <Download label="Export agent" name={`${agent.replaceAll("/", "-")}.tar`} read={() => api.agent.export(agent)} />
        {defines && (
          <Confirm danger label="Forget agent" title={`Forget ${agent}?`} run={forget}>
            <p>This removes it for good, with its conversations, runs, events and files.</p>
          </Confirm>
        )}
      </div>
    </>
  );
}
