import type { Defined, Trigger } from "../../api/types";
import { Confirm } from "../../parts/buttons";
import { Time } from "../../parts/marks";
import { Empty } from "../../parts/states";
import { useAccess } from "../../state/access";
import { Clipped } from "../../text/clipped";
import { NewTrigger } from "./new-trigger";
import { removeTrigger } from "./trigger-edits";
import { Delivery } from "./webhook";

export function Triggers({ agent, defined: { definition, next_runs } }: { agent: string; defined: Defined }) {
  const { triggers = [] } = definition;
  const nextRuns = new Map(Object.entries(next_runs ?? {}));
  return (
    <>
      {!triggers.length && (
        <Empty title="No triggers">
          <p>A trigger sends the agent a message by the clock, or when a webhook arrives.</p>
        </Empty>
      )}
      {triggers.map((trigger) => <Card key={trigger.name} agent={agent} trigger={trigger} next={nextRuns.get(trigger.name)} />)}
      {useAccess().has("definer") && (
        <div class="row end">
          <NewTrigger agent={agent} existing={triggers} />
        </div>
      )}
    </>
  );
}

function Card({ agent, trigger, next }: { agent: string; trigger: Trigger; next?: string }) {
  return (
    <section class="card panel">
      <div class="row apart">
        <h2>{trigger.name}</h2>
        {useAccess().has("definer") && (
          <Confirm small danger label="Remove" title={`Remove the trigger ${trigger.name}?`} run={() => removeTrigger(agent, trigger.name)}>
            <p>It is taken out of the definition, and fires no more.</p>
          </Confirm>
        )}
      </div>
      <dl class="choices">
        {trigger.webhook ? (
          <Delivery agent={agent} name={trigger.name} webhook={trigger.webhook} />
        ) : (
          <>
            <dt>{trigger.every ? "Every" : "Once, at"}</dt>
            <dd>
              <code>{trigger.every ?? trigger.at}</code> {trigger.timezone}
            </dd>
            <dt>Next</dt>
            <dd>{next ? <><Time at={next} />, <Time at={next} relative /></> : "Never again"}</dd>
          </>
        )}
        <dt>Asks in</dt>
        <dd>{trigger.ask_in ?? "The main conversation"}</dd>
        <dt>Prompt</dt>
        <dd>
          <Clipped text={trigger.prompt} />
        </dd>
      </dl>
    </section>
  );
}
