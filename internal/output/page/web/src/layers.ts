// The paths of layers, in which a star stands for the numbers of repeated ones.

import type { Holding } from "./amounts";
import { at, best, cached, data, groupBy, none, type Row } from "./data";
import { lineOf } from "./names";
import { state } from "./state";

interface Module {
  children: Map<string, Module>;
  /** How many of its numbered children repeat each other, or 0. */
  repeats?: number;
}

const structure = cached((): Module => {
  const root: Module = { children: new Map() };
  for (const { parts } of data.layers) {
    let module = root;
    for (const part of parts) {
      const child = module.children.get(part) ?? { children: new Map() };
      module.children.set(part, child);
      module = child;
    }
  }
  return root;
});

const isNumber = (part: string) => /^\d+$/.test(part);

/** The blocks of a transformer have the same parts. The members of a plain sequence do not, and stay apart. */
function repeatsIn(module: Module): number {
  const numbered = [...module.children].flatMap(([part, child]) => (isNumber(part) ? [child] : []));
  const parts = [...(numbered[0]?.children.keys() ?? [])];
  // Any two sequences share the part 0, so they must also be equally long.
  const shared = parts.filter((part) => !isNumber(part) || numbered.every((m) => m.children.size === parts.length));
  return numbered.length > 1 && shared.some((part) => numbered.every((m) => m.children.has(part)))
    ? numbered.length
    : 0;
}

const combined = cached((layer: number): string[] => {
  let module = structure();
  return at(data.layers, layer).parts.map((part) => {
    module.repeats ??= repeatsIn(module);
    const name = module.repeats > 0 && isNumber(part) ? "*" : part;
    module = module.children.get(part) as Module;
    return name;
  });
});

export const hasRepeats = () => data.layers.some((_, layer) => combined(layer).includes("*"));

export const hasLayers = () => data.layers.some(({ parts }) => !at(parts, 0).startsWith("["));

type InLayer = Pick<Holding, "row" | "layer">;

/** Memory that no call allocated, such as a cache, has its frame in place of a layer. */
export function partsOf({ row, layer }: InLayer, eachLayer = state.eachLayer): string[] {
  if (layer) return layer;
  if (row.layer === none) return [lineOf(row.stack).frame.name];
  return eachLayer ? at(data.layers, row.layer).parts : combined(row.layer);
}

/** Reports whether some memory is in the layer that was pressed, or inside it. */
export function passesLayer(held: InLayer): boolean {
  const isIn = (parts: string[]) => `${parts.join(".")}.`.startsWith(`${state.layer}.`);
  return state.layer === "" || isIn(partsOf(held, false)) || isIn(partsOf(held, true));
}

/** Returns what the layers of some rows have in common, or undefined if they are all one. */
export function commonLayer(rows: Row[]): string[] | undefined {
  if (new Set(rows.map((row) => row.layer)).size <= 1) return undefined;
  const paths = rows.map((row) => partsOf({ row }, false));
  const first = best(paths, (parts) => parts.length) ?? [];
  const depth = first.findIndex((part, i) => paths.some((parts) => parts[i] !== part));
  return depth === none ? first : [...first.slice(0, depth), "[several layers]"];
}

const classesByPath = cached(() => {
  const named = data.layers.flatMap((layer, i) =>
    layer.class ? [layer.parts, combined(i)].map((parts) => ({ ...layer, parts })) : [],
  );
  return groupBy(named, ({ parts }) => parts.join("."));
});

/** Returns the class of the modules with some path, if they all have the same. */
export function classOf(path: string): string {
  const classes = [
    ...new Set(
      classesByPath()
        .get(path)
        ?.map((layer) => layer.class),
    ),
  ];
  return classes.length === 1 ? at(classes, 0) : "";
}
