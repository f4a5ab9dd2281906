/** A drain or an outage is slow and concerns a whole node, so several workloads go through each one together. */
import assert from 'node:assert/strict';
import type { TestContext } from 'node:test';
import {
  api,
  nodeNames,
  openScene,
  type Elector,
  type ElectorOptions,
  type Json,
  type Scene,
} from '../lab/index.ts';
import { nodeOf, onlyOn } from './placement.ts';

export interface Workload extends Scene {
  web: Elector;
  leader: Json;
}

export interface Case {
  title: string;
  options: ElectorOptions;
  /** The spec of a PodDisruptionBudget, but for its selector. */
  budget?: Json;
  /** In place of `assertOneWriter`. */
  judgeWrites?: (workload: Workload) => Promise<void>;
}

export type Deployed<C extends Case> = Workload & { kind: C };

/** Each workload gets a namespace of its own, its leader on one node, and its standby on another. */
export async function deployAll<C extends Case>(
  t: TestContext,
  cases: C[],
  leaderNode: string,
  standbyNodes = nodeNames().filter((node) => node !== leaderNode),
): Promise<Deployed<C>[]> {
  const first = async (kind: C): Promise<Deployed<C>> => {
    const scene = await openScene(kind.title);
    t.after(scene.close);
    if (kind.budget) {
      await api.create({
        apiVersion: 'policy/v1',
        kind: 'PodDisruptionBudget',
        metadata: { name: 'web', namespace: scene.namespace },
        spec: { selector: { matchLabels: { app: 'web' } }, ...kind.budget },
      });
    }
    const web = await scene.deploy({ drain: 2, ...kind.options, replicas: 1 });
    const { leader } = await web.settled();
    assert.equal(nodeOf(leader), leaderNode);
    return { ...scene, web, leader, kind };
  };
  const addStandby = async ({ web, kind }: Deployed<C>): Promise<void> => {
    await web.scale(kind.options.replicas ?? 2);
    await web.ready();
  };
  const workloads = await onlyOn([leaderNode], () => Promise.all(cases.map(first)));
  await onlyOn(standbyNodes, () => Promise.all(workloads.map(addStandby)));
  return workloads;
}

/** The options of a test that calls `checkAll`. */
export const TOGETHER = { concurrency: true, timeout: 600_000 };

/** Runs a subtest for each workload, which also asserts one writer. One that fails prints its timeline. */
export async function checkAll<C extends Case>(
  t: TestContext,
  workloads: Deployed<C>[],
  check: (workload: Deployed<C>) => Promise<unknown>,
): Promise<void> {
  const run = (workload: Deployed<C>): Promise<void> =>
    t.test(workload.kind.title, async (subtest) => {
      try {
        await check(workload);
        await (workload.kind.judgeWrites?.(workload) ?? workload.history.assertOneWriter());
      } catch (error) {
        subtest.diagnostic(await workload.evidence());
        throw error;
      }
    });
  await Promise.all(workloads.map(run));
}
