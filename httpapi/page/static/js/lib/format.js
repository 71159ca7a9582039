const numbers = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} n */
export const number = (n) => (Math.abs(n) < 1 ? small : numbers).format(n);

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} time */
export const moment = (time) => moments.format(time);

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(n || 1) / 10));
  return `${small.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  /** @type {[number, string][]} */
  const units = [
    [86_400_000, "days"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
  ];
  const [size, unit] = units.find(([size]) => ms >= 2 * size) ?? [1, "ms"];
  return `${number(Number((ms / size).toPrecision(ms < 100 * size ? 2 : 3)))} ${unit}`;
}

/** @type {(text: string, length: number) => string} */
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);
