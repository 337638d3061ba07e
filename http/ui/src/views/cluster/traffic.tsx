import type { Point, Traffic } from "../../api/types";
import { Loaded } from "../../parts/states";
import { useGet } from "../../state/resource";
import { count, dollars, duration, moment, roughly } from "../../text/format";
import { Chart } from "./chart";

const fewestPoints = 20;

export function Charts() {
  return <Loaded from={useGet<Traffic>("deployment/traffic", 5000)}>{(traffic) => <Drawn {...traffic} />}</Loaded>;
}

function Drawn({ points: all, interval }: Traffic) {
  // A young cluster's few points get the whole width.
  const first = all.findIndex((point) => point.turns || point.spent.tokens);
  const points = first < 0 ? all : all.slice(Math.min(first, all.length - fewestPoints));
  const sum = (of: (point: Point) => number) => points.reduce((total, point) => total + of(point), 0);
  const latest = points.findLast((point) => point.turns);
  const span = duration(points.length * interval * 1000);
  const shared = { points, span, when: (point: Point) => moment(point.at) };
  return (
    <section class="cards" aria-label="Recent work">
      <Chart
        {...shared}
        title="Turns"
        figure={count(sum((point) => point.turns))}
        note={`${count(sum((point) => point.failed))} failed`}
        format={count}
        series={[["all", "strong", (point) => point.turns], ["failed", "bad", (point) => point.failed]]}
      />
      <Chart
        {...shared}
        title="Median turn, lately"
        figure={latest ? duration(latest.median_ms) : "–"}
        note={latest ? `p95 ${duration(latest.p95_ms)}` : ""}
        format={duration}
        series={[["p95", "faint", (point) => point.p95_ms], ["median", "strong", (point) => point.median_ms]]}
      />
      <Chart
        {...shared}
        title="Spend"
        figure={dollars(sum((point) => point.spent.usd))}
        note={`${roughly(sum((point) => point.spent.tokens))} tokens`}
        format={dollars}
        series={[["spent", "strong", (point) => point.spent.usd]]}
      />
    </section>
  );
}
