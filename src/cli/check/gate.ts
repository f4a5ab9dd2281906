import { GATE_POLICY, GATE_PROBE_ANNOTATION, OFFERED_LABEL, PRODUCT } from '../../objects/names.ts';
import type { Lease } from '../../objects/kubernetes.ts';
import { unless } from '../../kube/errors.ts';
import { isRefusalBy } from '../../fence/probe.ts';
import { LEASES, pathOf } from '../../kube/paths.ts';
import { missingGateParts } from '../install.ts';
import { type Context, installOf } from './context.ts';
import { type Answer, answerTo } from './fence.ts';
import { failed, ok, type Verdict } from './verdict.ts';

/** Makes the dry run that a shim makes. The gate sees only updates, so this needs a Lease of its own for a moment. */
export async function checkGate(context: Context): Promise<Verdict> {
  const { api } = context;
  const missing = await missingGateParts(api);
  if (missing.length > 0) return failed(`there is no ${missing.join(', and no ')}`);

  const { namespace } = installOf(context);
  const draft = { metadata: { generateName: `${PRODUCT}-check-` } };
  const path = pathOf(LEASES, (await api.create<Lease>(pathOf(LEASES, { namespace }), draft)).metadata);
  const tryWith = (annotations: object): Promise<Answer> => {
    const metadata = { labels: { [OFFERED_LABEL]: `${PRODUCT}-check` }, annotations };
    return answerTo(api.patch(path, { metadata }, { query: { dryRun: 'All' } }));
  };
  try {
    return judgeGate(await tryWith({}), await tryWith({ [GATE_PROBE_ANNOTATION]: 'true' }));
  } finally {
    await unless([404], api.call('DELETE', path));
  }
}

function judgeGate(control: Answer, probe: Answer): Verdict {
  if (control) return failed(`a write that only labels a Lease as offered was refused: ${control.message}`);
  if (!probe) return failed("the gate's probe was accepted");
  return isRefusalBy(probe, GATE_POLICY)
    ? ok(`${GATE_POLICY} refuses its probe, and accepts another write`)
    : failed(`the gate's probe was refused, but not by the gate: ${probe.message}`);
}
