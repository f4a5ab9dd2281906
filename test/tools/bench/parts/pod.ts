/** What the shim's delivery adds to a pod's start, and the hook to a standby's stop. */
import { hasImageVolumes } from '../../../lab/image-volumes.ts';
import {
  api,
  deletePod,
  isReady,
  product,
  sleep,
  until,
  type Elector,
  type History,
  type Json,
} from '../../../lab/index.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atMost, milliseconds, notMeasured, type Verdict } from '../report/report.ts';
import { interleave, median, most } from '../statistics.ts';

const KUBELET_POLL_MS = 1000;

interface Sample {
  labelled: boolean;
  start: number;
  stop: number;
}

async function startAndStop(history: History, leader: Elector, labelled: boolean): Promise<Sample> {
  const logged = async (pod: Json, msg: string): Promise<number> =>
    (await until(`${pod.metadata.name} to log ${msg}`, () => history.logged(pod, msg)[0])).at;
  const labels = labelled ? { 'lease-handoff.io/election': 'pre-stop' } : {};
  const metadata = { generateName: 'standby-', namespace: leader.namespace, labels };

  // The kubelet notices the init container's end at its next poll, so the phase must be random.
  await sleep(Math.random() * KUBELET_POLL_MS);
  const created = Date.now();
  const pod = await api.create({ ...leader.manifest, metadata });
  if (labelled && !pod.spec.containers[0].lifecycle) throw new Error('The webhook did not inject the pod');
  await until(`${pod.metadata.name} to be ready`, () => isReady(history.pod(pod)));
  const start = (await logged(pod, 'started')) - created;

  const deleted = Date.now();
  await deletePod(pod);
  const stop = (await logged(pod, 'exit')) - deleted;
  await leader.gone(pod);
  return { labelled, start, stop };
}

/** `later` is how many milliseconds the label adds to the median. */
async function compare(
  name: string,
  rounds: number,
): Promise<{ table: string[][]; later: Record<'start' | 'stop', number> }> {
  await using scene = await openBenchScene(name);
  const leader = await scene.deploy({ kind: 'Pod', drain: 0, flags: { 'write-every': '1s' } });
  await leader.settled();
  const samples: Sample[] = [];
  for (const labelled of interleave([false, true], rounds)) {
    samples.push(await startAndStop(scene.history, leader, labelled));
  }

  const of = (labelled: boolean, what: 'start' | 'stop'): number[] =>
    samples.filter((sample) => sample.labelled === labelled).map((sample) => sample[what]);
  const spread = (values: number[]): string =>
    `${milliseconds(median(values))} (${milliseconds(most(values))})`;
  const row = (name: string, labelled: boolean): string[] => [
    name,
    `${of(labelled, 'start').length}`,
    spread(of(labelled, 'start')),
    spread(of(labelled, 'stop')),
  ];
  const later = (what: 'start' | 'stop'): number => median(of(true, what)) - median(of(false, what));
  return {
    table: [
      ['Pod', 'Count', 'Start: median (worst)', 'Stop: median (worst)'],
      row('No label', false),
      row('pre-stop', true),
    ],
    later: { start: later('start'), stop: later('stop') },
  };
}

export const pod: Part = {
  name: 'pod',
  async run({ quick }) {
    const { table, later } = await compare('pod', quick ? 1 : 7);
    return {
      table,
      verdicts: [atMost("A standby's stop: how much later with pre-stop", later.stop, 150, milliseconds)],
    };
  },
};

const startsSoon = (later: number): Verdict =>
  atMost("A pod's start: how much later with pre-stop and an image volume", later, 200, milliseconds);

export const imageVolume: Part = {
  name: 'image-volume',
  async run({ quick }) {
    if (!hasImageVolumes()) {
      const table = [['Not measured'], ['The lab was started without IMAGE_VOLUMES=1.']];
      return { table, verdicts: [notMeasured(startsSoon(NaN))] };
    }

    await using cleanUp = new AsyncDisposableStack();
    const values = product.values();
    cleanUp.defer(() => product.install(values));
    await product.install({ ...values, shim: { ...values.shim, delivery: 'image-volume' } });
    const { table, later } = await compare('image-volume', quick ? 1 : 9);
    return { table, verdicts: [startsSoon(later.start)] };
  },
};
