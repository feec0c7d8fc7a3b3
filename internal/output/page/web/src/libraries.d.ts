// What we use of the libraries that come without types.

declare module "*.css";

declare module "d3-flame-graph" {
  export interface Cell<T> {
    data: T;
    parent: Cell<T> | null;
    children?: Cell<T>[];
    x0: number;
    x1: number;
  }

  interface Chart<T> {
    (selection: unknown): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    inverted(rootOnTop: boolean): this;
    transitionDuration(milliseconds: number): this;
    label(describe: (cell: Cell<T>) => string): this;
    color(paint: (cell: Cell<T>) => string): this;
  }

  export default function flamegraph<T>(): Chart<T>;
}
