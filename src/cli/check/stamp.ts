import { currentStamp } from '../../objects/locks/stamp.ts';
import { PRODUCT, WATCHED_LABEL } from '../../objects/names.ts';
import type { Lease } from '../../objects/kubernetes.ts';
import { formatMicroTime } from '../../objects/time.ts';
import { hasStatus } from '../../kube/errors.ts';
import { LEASES, pathOf } from '../../kube/paths.ts';
import { type Context, installOf } from './context.ts';
import { failed, ok, type Verdict } from './verdict.ts';

/** The webhook fails open, so the stamp's absence is the only sign that the API server cannot call it. */
export async function checkStamp(context: Context): Promise<Verdict> {
  const install = installOf(context);
  const namespace = context.probeNamespace ?? install.config.namespaces[0] ?? install.namespace;
  const now = formatMicroTime(Date.now());
  const probe = {
    metadata: { generateName: `${PRODUCT}-check-`, labels: { [WATCHED_LABEL]: 'true' } },
    spec: { holderIdentity: `${PRODUCT}-check`, leaseDurationSeconds: 15, acquireTime: now, renewTime: now },
  };
  try {
    const lease = await context.api.create<Lease>(pathOf(LEASES, { namespace }), probe, {
      query: { dryRun: 'All' },
    });
    return currentStamp(lease)
      ? ok(`a dry-run Lease in ${namespace} came back stamped`)
      : failed(`a dry-run Lease in ${namespace} came back without a stamp`);
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422)) throw error;
    return failed(`a dry-run Lease in ${namespace} was refused: ${error.message}`, {
      remedy: 'Pass --probe-namespace, with a covered namespace in which you may create Leases.',
      settled: true,
    });
  }
}
