import { Page } from "../../parts/page";
import { refine, useRoute } from "../../state/route";
import { Breakdown } from "./breakdown";
import { Budgets } from "./budgets";
import { Daily } from "./daily";

const periods = [7, 30, 90];
const dayLength = 864e5;

/** The dates in UTC of the last days, oldest first. */
const lastDays = (length: number) => Array.from({ length }, (_, i) => new Date(Date.now() - (length - 1 - i) * dayLength).toISOString().slice(0, 10));

export function Usage() {
  const { query } = useRoute();
  const period = periods.find((length) => String(length) === query.days) ?? 30;
  const days = lastDays(period);
  const choice = (
    <select aria-label="Period" value={period} onChange={(event) => refine({ days: event.currentTarget.value })}>
      {periods.map((length) => <option value={length}>The last {length} days</option>)}
    </select>
  );
  return (
    <Page title="Usage" about="What the agents that your token reaches have spent. Days are in UTC." actions={choice}>
      <Daily days={days} />
      <Budgets />
      <Breakdown from={days[0]!} />
    </Page>
  );
}
