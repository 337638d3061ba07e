import { agentPath } from "../../api/http";
import type { Budget, Spending } from "../../api/types";
import { Loaded } from "../../parts/states";
import { useGet } from "../../state/resource";
import { dollars, plural, roughly } from "../../text/format";

export function Spend({ agent }: { agent: string }) {
  return (
    <section class="card panel">
      <h2>Spend</h2>
      <Loaded from={useGet<Spending>(agentPath({ agent }, "/usage"), 5000)}>
        {({ today, total, budgets }) => (
          <>
            <dl class="facts">
              {Object.entries({ "Today (UTC)": today, "In all": total }).map(([period, spent]) => (
                <div>
                  <dt>{period}</dt>
                  <dd>{dollars(spent.usd)}</dd>
                  <dd class="hint">{roughly(spent.tokens)} tokens</dd>
                </div>
              ))}
            </dl>
            {budgets.length ? budgets.map(meters) : <p class="hint">It has no budget.</p>}
          </>
        )}
      </Loaded>
    </section>
  );
}

export function meters(budget: Budget) {
  return (
    <>
      {budget.usd !== undefined && <Meter budget={budget} cap={budget.usd} used={budget.spent?.usd} format={dollars} />}
      {budget.tokens !== undefined && <Meter budget={budget} cap={budget.tokens} used={budget.spent?.tokens} format={(n) => `${roughly(n)} tokens`} />}
    </>
  );
}

function Meter({ budget, cap, used, format }: { budget: Budget; cap: number; used?: number; format: (n: number) => string }) {
  if (used === undefined) return <p class="hint">At most {format(cap)} a turn.</p>;
  const allowed = cap * (1 + budget.grants);
  const share = allowed ? Math.min(used / allowed, 1) : 1;
  const period = { day: "today", total: "in all" }[budget.per] ?? `this ${budget.per}`;
  return (
    <div>
      <div class={`meter ${share === 1 ? "bad" : share > 0.8 ? "warn" : "accent"}`} role="meter" aria-label={`Budget used ${period}`} aria-valuenow={Math.round(share * 100)}>
        <div style={{ width: `${share * 100}%` }} />
      </div>
      <p class="hint">
        {format(used)} of {format(allowed)} {period}
        {budget.shared && ", shared"}
        {budget.grants > 0 && `, raised ${plural(budget.grants, "time")}`}
      </p>
    </div>
  );
}
