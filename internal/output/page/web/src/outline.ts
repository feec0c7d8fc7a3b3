// A device's memory in a few lines, for those who read no further than the findings.

import { bytesOf, commonSize, type Holding, isSomething, namedHolding, totalOf } from "./amounts";
import { hasCategories } from "./colours";
import { at, data, groupBy, slots } from "./data";
import { type Child, h, size } from "./dom";
import * as format from "./format";
import { asideOf, deviceName, fullLabel, isFolded, label, lineOf } from "./names";

const maxSites = 3;

function heldOn(device: number, state: "used" | "cached", kind: "peak" | "failure"): Holding[] {
  const rows = data.rows.filter((row) => row.device === device && row.space === "device" && row.state === state);
  return rows.map((row) => namedHolding(row, slots[kind])).filter(isSomething);
}

/** Returns the groups that have at least a twentieth, largest first. */
function largest<K>(held: Holding[], key: (one: Holding) => K): [K, Holding[]][] {
  const least = bytesOf(held) / 20;
  return [...groupBy(held, key)]
    .filter(([, own]) => bytesOf(own) >= least)
    .sort(([, a], [, b]) => bytesOf(b) - bytesOf(a));
}

export function peakInWords(device: number): Child[] {
  const used = heldOn(device, "used", "peak");
  const [total, cached] = [bytesOf(used), bytesOf(heldOn(device, "cached", "peak"))];
  const common = commonSize(used);
  const shares = largest(used, ({ row }) => lineOf(row.stack).category).map(
    ([category, own]) => `${format.percent(bytesOf(own), total)} ${category}`,
  );
  return [
    "The peak was ",
    size(at(data.devices, device).peak),
    ` used on ${deviceName(device)}`,
    ...(hasCategories() ? [": ", h("strong", {}, shares.join(", "))] : []),
    ". ",
    common !== undefined &&
      2 * common.bytes >= total &&
      h(
        "strong",
        {},
        `${format.percent(common.bytes, total)} of it is ${format.count(common.objects, "block")} of `,
        size(common.size),
        " each. ",
      ),
    10 * cached >= total && h("span", {}, "Another ", size(cached), " was reserved, but not used. "),
  ];
}

/** Lists the lines with the most memory in use. */
export function largestSites(device: number, kind: "peak" | "failure"): Child {
  const lines = largest(heldOn(device, "used", kind), ({ row }) => lineOf(row.stack))
    .filter(([line]) => !isFolded(line))
    .slice(0, maxSites);
  const items = lines.map(([line, own]) => {
    const { objects, bytes } = totalOf(own);
    const aside = asideOf(line, own);
    return h(
      "li",
      { title: fullLabel(line.frame) },
      size(bytes),
      h("code", {}, label(line.frame)),
      h("small", {}, ` ${format.count(objects, "block")}${aside && `, ${aside}`}`),
    );
  });
  return (
    items.length > 0 && h("div", {}, h("small", {}, `Largest lines at the ${kind}`), h("ol", { class: "sites" }, items))
  );
}
