import { test, type TestContext, type TestOptions } from 'node:test';
import { openScene, type NamespaceOptions, type Scene } from './scene.ts';
import { takeSlot } from './slots.ts';

type Body = (scene: Scene, t: TestContext) => Promise<unknown>;
type Options = TestOptions & NamespaceOptions;

/** A test with a scene of its own. If it fails, it prints what happened there. */
export function labTest(title: string, ...rest: [Body] | [Options, Body]): void {
  const [{ namespace, labels, ...options }, body]: [Options, Body] = rest.length === 1 ? [{}, rest[0]] : rest;
  void test(title, { timeout: 600_000, ...options }, async (t) => {
    const freeSlot = await takeSlot(t.signal);
    t.signal.addEventListener('abort', freeSlot);
    const scene = await openScene(title, { namespace, labels });
    t.after(scene.close);
    try {
      await body(scene, t);
    } catch (error) {
      t.diagnostic(await scene.evidence());
      throw error;
    }
  });
}
