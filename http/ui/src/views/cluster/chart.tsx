type Props<Point> = {
  title: string;
  figure: string;
  note: string;
  span: string;
  points: Point[];
  when: (point: Point) => string;
  /** Later ones are drawn over earlier ones. */
  series: [name: string, look: string, value: (point: Point) => number][];
  format: (value: number) => string;
};

export function Chart<Point>({ title, figure, note, span, points, when, series, format }: Props<Point>) {
  const peak = Math.max(...points.flatMap((point) => series.map(([, , value]) => value(point))));
  const height = (value: number) => value && Math.max(2, (100 * value) / peak);
  return (
    <figure class="card chart">
      <figcaption>
        <span class="muted">{title}</span>
        <p class="row apart">
          <strong>{figure}</strong>
          <span class="hint">{note}</span>
        </p>
      </figcaption>
      <svg viewBox={`0 0 ${points.length} 100`} preserveAspectRatio="none" role="img" aria-label={`${title} over ${span}: at most ${format(peak)}`}>
        {points.map((point, x) => (
          <g>
            <title>{[when(point), ...series.map(([name, , value]) => `${name}: ${format(value(point))}`)].join("\n")}</title>
            <rect class="slot" x={x} width={1} height={100} />
            {series.map(([, look, value]) => (
              <rect class={look} x={x + 0.12} width={0.76} y={100 - height(value(point))} height={height(value(point))} />
            ))}
          </g>
        ))}
      </svg>
      <div class="row apart hint">
        <span>{span} ago</span>
        <span>peak {format(peak)}</span>
        <span>now</span>
      </div>
    </figure>
  );
}
