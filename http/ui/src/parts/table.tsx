import type { ComponentChildren } from "preact";
import { here, useRoute } from "../state/route";

/** A number is set to the right, and actions have no visible title. */
export type Column<T> = [title: string, cell: (row: T) => ComponentChildren, kind?: "number" | "actions"];

type Props<T> = { rows: T[]; id: (row: T) => string; columns: Column<T>[]; below?: (row: T) => ComponentChildren };

/** On a phone a row's cells wrap, each under its column's title, so that none is left out. */
export function Table<T>({ rows, id, columns, below }: Props<T>) {
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            {columns.map(([title, , kind]) => (
              <th class={kind}>{kind === "actions" ? <span class="unseen">{title}</span> : title}</th>
            ))}
          </tr>
        </thead>
        {rows.map((row) => {
          const detail = below?.(row);
          return (
            <tbody key={id(row)}>
              <tr>
                {columns.map(([title, cell, kind], i) => (
                  <td class={kind} data-title={i && kind !== "actions" ? title : undefined}>{cell(row)}</td>
                ))}
              </tr>
              {detail && (
                <tr class="detail">
                  <td colSpan={columns.length}>{detail}</td>
                </tr>
              )}
            </tbody>
          );
        })}
      </table>
    </div>
  );
}

/** Links to the first and the next page. The page's cursor is `page` in the address. */
export function Pager({ next, words = ["First page", "Next page"] }: { next: string | null; words?: [string, string] }) {
  const { page } = useRoute().query;
  if (!page && !next) return null;
  return (
    <div class="row end">
      {page && <a class="button" href={here({ page: null })}>{words[0]}</a>}
      {next && <a class="button" href={here({ page: next })}>{words[1]}</a>}
    </div>
  );
}
