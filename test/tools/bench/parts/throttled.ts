/** The shim in a container that has 100m of CPU. The lab has no cgroups, so test/apps/throttle stops and continues it. */
import { SHIM_PATH } from '../../../../src/model/names.ts';
import {
  deletePod,
  electorLayer,
  goLayer,
  type Json,
  loadImage,
  type Scene,
  until,
} from '../../../lab/index.ts';
import { openBenchScene, type Part } from '../part.ts';
import { atLeast, atMost, count, megabytes, milliseconds } from '../report/report.ts';
import { median, most } from '../statistics.ts';

/** What test/apps/throttle reports. */
interface Run {
  ms: number;
  cpuMs: number;
  peakBytes: number;
  output: string;
}

/** Go's runtime takes the number of cores from that variable. */
const NODES = { '2 cores': '2', '192 cores': '192' };

/** The throttled shim runs as the app's own hook, so the injected one finds the lock released, or else releases it. */
function addThrottledShim({ spec }: Json): void {
  const appsLog = '/proc/1/fd/1';
  const command = ['/throttle', appsLog, SHIM_PATH, 'pre-stop', '--grace=30'];
  spec.containers[0].lifecycle = { preStop: { exec: { command } } };
}

async function handOver({ deploy, history }: Scene, name: string, cores: string): Promise<Run> {
  const image = await loadImage({
    name: 'lab.test/client-go:throttle',
    layers: [await electorLayer(), await goLayer('throttle', 'throttle')],
    entrypoint: ['/elector'],
    user: '65532',
  });
  const web = await deploy({
    name,
    kind: 'Pod',
    mode: 'pre-stop',
    locks: [name],
    drain: 0,
    env: { GOMAXPROCS: cores },
    patch(pod) {
      pod.spec.containers[0].image = image;
      addThrottledShim(pod);
    },
  });
  const { leader } = await web.settled();
  await deletePod(leader);
  const { fields } = await until("the throttled shim's end", () => history.logged(leader, 'throttled')[0]);
  await web.gone(leader);
  return fields;
}

const hasReleased = ({ output }: Run): boolean => output.includes('locks released: 1');

export const throttled: Part = {
  name: 'throttled',
  async run({ quick, log }) {
    await using scene = await openBenchScene('throttled');
    const table = [['Node', 'Released', 'From start to exit: median (worst)', 'CPU: median', 'Peak memory']];
    const all: Run[] = [];
    for (const [node, cores] of Object.entries(NODES)) {
      const runs: Run[] = [];
      while (runs.length < (quick ? 1 : 7))
        runs.push(await handOver(scene, `web-${cores}-${runs.length}`, cores));
      for (const run of runs) if (!hasReleased(run)) log(run.output);
      const times = runs.map(({ ms }) => ms);
      table.push([
        node,
        `${runs.filter(hasReleased).length} of ${runs.length}`,
        `${milliseconds(median(times))} (${milliseconds(most(times))})`,
        milliseconds(median(runs.map(({ cpuMs }) => cpuMs))),
        megabytes(most(runs.map(({ peakBytes }) => peakBytes / 1e6))),
      ]);
      all.push(...runs);
    }
    const what = 'A shim that runs for 10 ms in every 100';
    return {
      table,
      verdicts: [
        atLeast(`${what}: locks released`, all.filter(hasReleased).length, all.length, count),
        atMost(`${what}: its longest run`, most(all.map(({ ms }) => ms)), 1500, milliseconds),
      ],
    };
  },
};
