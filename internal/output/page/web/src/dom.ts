// Elements. Text only ever enters the page as text nodes and attribute values, so it cannot become markup.

import * as format from "./format";

export type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | boolean | undefined>;

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: (Child | Child[])[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, String(value));
  }
  return fill(element, ...children);
}

const keyOf = (element: Element | null) => element?.id || element?.getAttribute("data-key");

export function focusOn(parent: Element, key: string): void {
  [...parent.querySelectorAll<HTMLElement>("[id], [data-key]")]
    .find((e) => keyOf(e) === key)
    ?.focus({ preventScroll: true });
}

/** Replaces an element's children. The focus stays on the one that has the same id or data-key as before. */
export function fill<E extends Element>(element: E, ...children: (Child | Child[])[]): E {
  const focused = element.firstChild && element.contains(document.activeElement) && keyOf(document.activeElement);
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
  if (focused) focusOn(element, focused);
  return element;
}

export function button(label: Child | Child[], onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", onClick);
  return element;
}

/** A rounded size that gives the exact one on hover. */
export function size(n: number, signed = false): HTMLElement {
  return h("data", { value: n, title: format.count(n, "byte") }, signed && n > 0 && "+", format.bytes(n));
}

export function number(n: number, signed = false): HTMLElement {
  return h("data", { value: n }, signed && n > 0 && "+", format.whole(n));
}

export const swatch = (colour: string, kind = "") => h("i", { class: `swatch ${kind}`, style: `--colour:${colour}` });

export const muted = (...children: Child[]) => h("p", { class: "muted" }, children);

export const warning = (text: string) => h("p", { class: "warning", role: "alert" }, `${format.sentence(text)}.`);

export const section = (id: string, label: string, ...children: Child[]) =>
  h("section", { id, "aria-label": label, tabindex: -1 }, children);

export const classes = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(" ");
