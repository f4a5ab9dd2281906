import type { Path } from '../../model/json.ts';

export const TEMPLATE = ['spec', 'template'];

/** The built-in kinds that have a pod, with kubectl's short name and the path of that pod. */
export const KINDS: { group: string; kind: string; short?: string; podPath: Path }[] = [
  { group: 'apps', kind: 'Deployment', short: 'deploy', podPath: TEMPLATE },
  { group: 'apps', kind: 'StatefulSet', short: 'sts', podPath: TEMPLATE },
  { group: 'apps', kind: 'DaemonSet', short: 'ds', podPath: TEMPLATE },
  { group: 'apps', kind: 'ReplicaSet', short: 'rs', podPath: TEMPLATE },
  { group: '', kind: 'ReplicationController', short: 'rc', podPath: TEMPLATE },
  { group: 'batch', kind: 'Job', podPath: TEMPLATE },
  { group: 'batch', kind: 'CronJob', short: 'cj', podPath: ['spec', 'jobTemplate', ...TEMPLATE] },
  { group: '', kind: 'Pod', short: 'po', podPath: [] },
  { group: '', kind: 'PodTemplate', podPath: ['template'] },
];
