import { useRef } from "preact/hooks";
import { agentPath, asFailure, Failure, get, send } from "../../api/http";
import type { Defined, Definition } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Field, Form, Save, textOf } from "../../parts/form";
import { Page } from "../../parts/page";
import { useAccess } from "../../state/access";
import { useAction } from "../../state/action";
import { agentLink, go, link } from "../../state/route";
import { DefinitionFields, definitionOf, problemsOf } from "./fields";

const read = async (agent: string) => (await get<Defined>(agentPath({ agent }, "/definition"))).definition;

export function NewAgent() {
  const action = useAction();
  const { org } = useAccess();
  async function create(form: FormData) {
    const agent = textOf(form, "agent").trim();
    // A browser would resolve these as folders, and send the request elsewhere.
    if (/^\.{0,2}$/.test(agent)) throw new Failure(400, "agent: give it a name");
    const definition = definitionOf(form);
    // Defining replaces, which is not what someone who creates expects.
    const taken = await read(agent).catch((cause) => (asFailure(cause).status === 404 ? undefined : Promise.reject(cause)));
    if (taken) throw new Failure(409, "agent: there is already an agent with this ID");
    await send("PUT", agentPath({ agent }), definition);
    go(agentLink({ agent }));
  }
  const problems = problemsOf(action.failure);
  return (
    <Page title="New agent">
      <Form action={action} submit={create} class="card padded stack narrow">
        <Field name="agent" label="ID" placeholder={`${org ?? "acme"}/support`} hint="A name, org/name or org/@person/name." code required problems={problems.agent} />
        <DefinitionFields definition={{ model: "test:echo" }} problems={problems} />
        <Save action={action} label="Create agent" />
      </Form>
    </Page>
  );
}

export function EditDefinition({ agent, stored }: { agent: string; stored: Definition }) {
  const action = useAction();
  const defines = useAccess().has("definer");
  const opened = useRef(stored).current;
  const base = useRef(stored);
  async function save(form: FormData) {
    const definition = definitionOf(form);
    if (JSON.stringify(await read(agent)) !== JSON.stringify(base.current)) {
      throw new Failure(409, "Someone has changed this definition since you opened it. Reload to see their version.");
    }
    await send("PUT", agentPath({ agent }), definition);
    base.current = await read(agent);
  }
  const forget = () => send("DELETE", agentPath({ agent })).then(() => go(link("agents")));
  return (
    <>
      <Form action={action} submit={save} class="card padded stack">
        <DefinitionFields definition={opened} problems={problemsOf(action.failure)} readOnly={!defines} />
        {defines && <Save action={action} />}
      </Form>
      {defines && (
        <div class="row end">
          <Confirm danger label="Forget agent" title={`Forget ${agent}?`} run={forget}>
            <p>This removes it for good, with its conversations, runs, events and files.</p>
          </Confirm>
        </div>
      )}
    </>
  );
}
