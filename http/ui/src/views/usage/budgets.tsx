import { api } from "../../api/http";
import type { SharedBudget } from "../../api/shapes";
import { Tags } from "../../parts/marks";
import { Loaded } from "../../parts/states";
import { useLoad } from "../../state/resource";
import { dollars, roughly } from "../../text/format";
import { meters } from "../agent/spend";

export function Budgets() {
  return (
    <Loaded from={useLoad("budgets", (signal) => api.usage.budgets({ signal }), 5000)}>
      {({ budgets }) => budgets.length > 0 && <section class="cards" aria-label="Shared budgets">{budgets.map(card)}</section>}
    </Loaded>
  );
}

function card(budget: SharedBudget) {
  const { resources, reserved, exhausted } = budget;
  return (
    <article class="card panel">
      <div class="row">
        <h2>Shared budget</h2>
        <Tags of={resources} />
        {exhausted && <span class="status bad">spent</span>}
      </div>
      {meters(budget)}
      {!!reserved?.tokens && <p class="hint">Calls under way have reserved {dollars(reserved.usd)} and {roughly(reserved.tokens)} tokens.</p>}
    </article>
  );
}
