import { api } from "../../api/http";
import type { UsageRow } from "../../api/shapes";
import { Loaded } from "../../parts/states";
import { useLoad } from "../../state/resource";
import { count, dollars, plural, roughly } from "../../text/format";
import { Chart } from "../cluster/chart";

const measures = [
  ["Spend", "usd", dollars],
  ["Tokens", "tokens", roughly],
  ["Runs", "runs", count],
] as const;

export function Daily({ days }: { days: string[] }) {
  const [from, to] = [days[0], days.at(-1)];
  const report = useLoad(`${from} ${to}`, (signal) => api.usage.report({ by: "day", from, to, limit: days.length, signal }), 10_000);
  return <Loaded from={report}>{({ rows }) => <Charts points={days.map((key) => rows.find((row) => row.key === key) ?? { key, usd: 0, tokens: 0, runs: 0 })} />}</Loaded>;
}

function Charts({ points }: { points: UsageRow[] }) {
  return (
    <section class="cards" aria-label="By day">
      {measures.map(([title, field, format]) => (
        <Chart
          title={title}
          figure={format(points.reduce((sum, day) => sum + day[field], 0))}
          note={`${format(points.at(-1)![field])} today`}
          span={plural(points.length, "day")}
          points={points}
          when={(day) => day.key}
          series={[[title, "strong", (day) => day[field]]]}
          format={format}
        />
      ))}
    </section>
  );
}
