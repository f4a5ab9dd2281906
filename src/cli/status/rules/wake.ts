/** medik8s's node-maintenance-operator waits for a node's Lease without watching it, so it needs a wake rule. */
import { namesLock } from '../../../model/enrolment/lock-patterns.ts';
import type { Row } from './rows.ts';
import type { Setup } from './settings.ts';

/** Written as in the chart's values. */
export interface WakeAdvice {
  leases: string;
  apiVersion: string;
  resource: string;
}

export function adviseWake(rows: Row[], { wake }: Setup): WakeAdvice[] {
  const namespaces = rows.flatMap(({ lock, workload }) => {
    if (lock.protection?.includes('medik8s')) return lock.namespace;
    // A node's Lease exists only while the node is worked on, but the operator's own is always there.
    const isOperator = lock.name.endsWith('.medik8s.io') && workload?.name.includes('node-maintenance');
    return isOperator ? 'medik8s-leases' : [];
  });
  const hasRule = (namespace: string): boolean =>
    wake.some(({ leases }) => namesLock(leases, '', { kind: 'Lease', namespace, name: 'node-*' }));
  return [...new Set(namespaces)]
    .filter((namespace) => !hasRule(namespace))
    .map((namespace) => ({
      leases: `${namespace}/node-*`,
      apiVersion: 'nodemaintenance.medik8s.io/v1beta1',
      resource: 'nodemaintenances',
    }));
}
