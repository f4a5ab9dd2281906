/** Finds keys by any of several names, such as the locks whose holder string contains a pod's name. */
export class NameIndex {
  readonly #keys = new Map<string, Set<string>>();
  readonly #names = new Map<string, string[]>();

  /** With no names, the key is forgotten. */
  set(key: string, names: string[]): void {
    for (const name of this.#names.get(key) ?? []) {
      const keys = this.#keys.get(name);
      keys?.delete(key);
      if (keys?.size === 0) this.#keys.delete(name);
    }
    for (const name of names) this.#keys.set(name, (this.#keys.get(name) ?? new Set<string>()).add(key));
    if (names.length > 0) this.#names.set(key, names);
    else this.#names.delete(key);
  }

  find(names: Iterable<string>): string[] {
    return [...new Set([...names].flatMap((name) => [...(this.#keys.get(name) ?? [])]))];
  }
}
