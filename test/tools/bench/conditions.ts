import { availableParallelism, cpus, totalmem } from 'node:os';
import { api } from '../../lab/index.ts';

function cpuTime(): { idle: number; all: number } {
  const times = cpus().map((cpu) => cpu.times);
  const sum = (values: number[]): number => values.reduce((a, b) => a + b, 0);
  return { idle: sum(times.map(({ idle }) => idle)), all: sum(times.flatMap(Object.values)) };
}

/** Gives a function that tells which share of the CPU has been in use since this call. */
export function startCpuMeter(): () => number {
  const before = cpuTime();
  return () => {
    const after = cpuTime();
    return 1 - (after.idle - before.idle) / Math.max(1, after.all - before.all);
  };
}

/** Gives a function that tells when and on what a part ran, and how busy the machine has been since this call. */
export async function noteConditions(): Promise<() => string> {
  const { gitVersion } = await api.get('/version');
  const busy = startCpuMeter();
  return () =>
    `Measured on ${new Date().toISOString().slice(0, 10)}: ${availableParallelism()} cores of ${cpus()[0]?.model} ` +
    `(${Math.round(busy() * 100)}% busy), ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
    `Kubernetes ${/\d[\d.]+/.exec(gitVersion)?.[0]}, Node ${process.versions.node}.`;
}
