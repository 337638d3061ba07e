const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (n: number) => whole.format(n);
export const roughly = (n: number) => compact.format(n);
export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function dollars(usd: number) {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: usd < 1 ? 4 : 2 })}`;
}

export const microDollars = (micro: number) => dollars(micro / 1e6);

function scaled(n: number, units: [size: number, name: string][]) {
  const [size, name] = units.findLast(([size]) => n >= size) ?? units[0]!;
  return `${Number((n / size).toFixed(size > 1 && n < 10 * size ? 1 : 0))} ${name}`;
}

export const duration = (ms: number) => scaled(Math.max(ms, 0), [[1, "ms"], [1e3, "s"], [6e4, "min"], [36e5, "h"], [864e5, "d"]]);
export const bytes = (n: number) => scaled(n, [[1, "B"], [1e3, "KB"], [1e6, "MB"], [1e9, "GB"], [1e12, "TB"]]);

/** A time of day, with its date unless that is today. */
export function moment(time: string) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
}

export function fromNow(time: string) {
  const ahead = Date.parse(time) - Date.now();
  if (Math.abs(ahead) < 1000) return "now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** The items of a list that was typed with commas or line breaks. */
export const listed = (text: string) => text.split(/[,\n]/).map((item) => item.trim()).filter(Boolean);

export const pretty = (value: unknown) => (value === undefined ? "" : JSON.stringify(value, null, 2));

export const shellQuoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;
