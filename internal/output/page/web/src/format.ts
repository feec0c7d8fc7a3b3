// Numbers in words.

const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** Writes a size by the rule of quantity.Size, so that the page and the terminal agree. */
export function bytes(n: number): string {
  let value = Math.abs(n);
  let unit = 0;
  for (; value >= 1024 && unit < units.length - 1; unit++) value /= 1024;
  const hasTenths = value < (units[unit] === "GiB" ? 1000 : 100);
  const scale = unit === 0 || !hasTenths ? 1 : value < 10 ? 100 : 10;
  const number = `${Math.round(value * scale) / scale}`;
  return `${n < 0 ? "−" : ""}${number}${unit > 0 && number.length === 1 ? ".0" : ""}\u00a0${units[unit]}`;
}

const grouped = new Intl.NumberFormat("en-US");

export const whole = (n: number) => grouped.format(n).replace("-", "−");

export const count = (n: number, noun: string) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

export function percent(part: number, total: number): string {
  const share = total > 0 ? (100 * part) / total : 0;
  if (share > 0 && share < 1) return "<1%";
  return share > 99 && share < 100 ? ">99%" : `${Math.round(share)}%`;
}

export const second = 1e9;

/** Writes nanoseconds in a way that `vramprof export --at` reads. More digits would claim what was not measured. */
export function time(t: number, resolution = t / 100): string {
  if (t === 0) return "0s";
  if (t < second) return `${Math.round(t / 1e6)}ms`;
  const digits = Math.min(Math.max(Math.ceil(Math.log10(second / resolution)), 0), 2);
  const seconds = Number((t / second).toFixed(digits));
  const parts: [number, string][] = [
    [Math.floor(seconds / 3600), "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [Number((seconds % 60).toFixed(digits)), "s"],
  ];
  return parts.map(([value, unit]) => (value > 0 ? value + unit : "")).join("");
}

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
