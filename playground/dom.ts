// Text enters the page only as text nodes.

/** The element of index.html with this id. */
export function byId<E extends Element = HTMLElement>(id: string): E {
  return document.querySelector(`#${id}`) as E;
}

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<HTMLElementTagNameMap[K]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A table row, which is highlighted if it is `current`. */
export function row(current: boolean, ...cells: (Node | string)[]): HTMLTableRowElement {
  return element("tr", { ariaCurrent: current ? "true" : null }, ...cells.map((cell) => element("td", {}, cell)));
}

/** Radio buttons, of which one is always chosen. */
export class Choice {
  readonly #inputs: HTMLInputElement[];

  constructor(id: string, values: readonly string[], first: string = values[0]) {
    this.#inputs = values.map((value) => element("input", { type: "radio", name: id, value }));
    byId(id).append(...this.#inputs.map((input) => element("label", {}, input, input.value)));
    this.value = first;
  }

  get value(): string {
    return this.#inputs.find(({ checked }) => checked)?.value as string;
  }

  set value(chosen: string) {
    for (const input of this.#inputs) input.checked = input.value === chosen;
  }
}
