// Amounts that are known only by stack, such as those of a finding, and how they get a row and a layer.

import { type Holding, isSomething, measure, totalOf } from "./amounts";
import { at, best, cached, data, groupBy, type Row } from "./data";
import { commonLayer } from "./layers";

/** Is the same for all rows of one stack, whatever their sizes, layers and categories. */
export const siteOf = cached((row: Row): string => {
  const { shown, op, object } = at(data.stacks, row.stack);
  return [row.process, row.device, row.space, shown, op, object].join();
});

/**
 * Replaces the amount of each stack by that stack's holdings in a reference, if they add up to just the same.
 * Otherwise the amount stays whole, and the reference tells only what it can of the size and the layer.
 */
export function inDetail(amounts: Holding[], reference: Holding[]): Holding[] {
  const references = groupBy(reference.filter(isSomething), ({ row }) => siteOf(row));
  return [...groupBy(amounts, ({ row }) => siteOf(row))].flatMap(([site, own]) => {
    const [amount, known] = [totalOf(own), references.get(site) ?? []];
    if (!isSomething(amount)) return [];
    const ofSize = known.filter(({ row }) => row.size * amount.objects === amount.bytes);
    const exact = [known, ofSize].find(
      (all) => totalOf(all).bytes === amount.bytes && totalOf(all).objects === amount.objects,
    );
    if (exact) return exact;
    const likely = (ofSize.length > 0 ? ofSize : known).filter(({ bytes }) => bytes * amount.bytes > 0);
    const { row } = best(likely, (held) => Math.abs(measure(held))) ?? at(own, 0);
    return [
      { ...amount, row, layer: commonLayer(likely.length > 0 ? likely.map((held) => held.row) : rowsOfSite(site)) },
    ];
  });
}

const rowsBySite = cached(() => groupBy(data.rows, siteOf));

export const rowsOfSite = (site: string) => rowsBySite().get(site) ?? [];
