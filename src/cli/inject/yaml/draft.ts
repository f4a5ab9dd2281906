import type { PatchOperation } from '../../../inject/rules/patch.ts';
import type { Fields } from '../../../model/json.ts';

/** Patches a document's value in place, and remembers which items of each list were not there before. */
export class Draft {
  changed = false;
  readonly #added = new WeakMap<unknown[], boolean[]>();

  apply(target: Fields, patch: PatchOperation[]): void {
    for (const { op, path, value } of structuredClone(patch)) {
      const steps = path
        .split('/')
        .slice(1)
        .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
      const last = steps.pop() ?? '';
      const parent = steps.reduce<unknown>((node, step) => (node as Fields)[step], target);
      if (op === 'add' && Array.isArray(parent)) this.#insert(parent, last, value);
      else (parent as Fields)[last] = value;
      this.changed = true;
    }
  }

  isAdded(list: unknown[], index: number): boolean {
    return this.#added.get(list)?.[index] ?? false;
  }

  #insert(list: unknown[], step: string, value: unknown): void {
    const index = step === '-' ? list.length : Number(step);
    const added = this.#added.get(list) ?? list.map(() => false);
    this.#added.set(list, added.toSpliced(index, 0, true));
    list.splice(index, 0, value);
  }
}
