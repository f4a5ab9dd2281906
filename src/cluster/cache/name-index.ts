/**
 * Finds values by any of several names, such as the locks whose holder string contains a pod's name. Most names have
 * one value, and a Set for each would take more memory than the locks themselves.
 */
export class NameIndex<T extends object | string = string> {
  readonly #values = new Map<string, T | Set<T>>();

  /** `before` are the names that the value was last given. */
  move(value: T, before: string[], after: string[]): void {
    for (const name of before) if (!after.includes(name)) this.#remove(name, value);
    for (const name of after) this.#add(name, value);
  }

  find(names: Iterable<string>): T[] {
    return [...new Set([...names].flatMap((name) => this.#valuesOf(name)))];
  }

  #valuesOf(name: string): T[] {
    const held = this.#values.get(name);
    if (held instanceof Set) return [...held];
    return held === undefined ? [] : [held];
  }

  #add(name: string, value: T): void {
    const held = this.#values.get(name);
    if (held instanceof Set) held.add(value);
    else if (held !== value) this.#values.set(name, held === undefined ? value : new Set([held, value]));
  }

  #remove(name: string, value: T): void {
    const held = this.#values.get(name);
    if (held instanceof Set) held.delete(value);
    if (held instanceof Set ? held.size === 0 : held === value) this.#values.delete(name);
  }
}
