import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { planWait } from '../../../src/handover/rules/wait.ts';
import { at, claim, lock, stampedBy } from '../fixtures.ts';
import { deleted, waiter } from './fixtures.ts';
import { drainEndsAt } from '../../../src/handover/rules/offer.ts';

const time = (seconds) => new Date(at(seconds)).toISOString();
const granted = (seconds) => ({ wait: 'granted', waitUntil: time(seconds) });
const declined = (waitReason) => ({ wait: 'declined', waitReason });

/** `locks` say how each of the pod's differs from a stamped client-go Lease. */
function plan({ pod = waiter({ metadata: deleted() }), locks = [{}], settings = {}, ...facts } = {}) {
  const claims = locks.map((each, i) =>
    claim(pod, [lock({ name: `lock-${i}`, ...stampedBy(pod), ...each })], { mode: 'pre-stop', ...settings }),
  );
  return planWait(claims, { gateInPlace: true, now: at(101), ...facts });
}

describe('the wait', () => {
  const withGrace = (seconds) => ({ pod: waiter({ metadata: deleted(seconds) }) });
  const pointless = { reason: 'no-successor' };
  const cases = {
    'a standby': [{ locks: [] }, {}],
    'a hook that does not wait': [{ pod: waiter({ flags: [], metadata: deleted() }) }, {}],
    observe: [{ settings: { mode: 'observe' } }, {}],
    'a pod that is not being deleted': [{ pod: waiter(), pointless }, { wait: 'possible' }],
    'a deleted pod': [{}, granted(190)],
    'after-exit': [{ settings: { mode: 'after-exit' } }, granted(190)],
    'a longer grace period': [withGrace(600), granted(190)],
    'a shorter one': [withGrace(45), granted(115)],
    "no more than the app's own": [withGrace(30), declined('grace-shortened')],
    'a forced deletion': [withGrace(0), declined('grace-shortened')],
    'a wait that is over': [{ now: at(190) }, declined('wait-over')],
    'no successor': [{ pointless }, declined('no-successor')],
    'no gate': [{ gateInPlace: false }, declined('gate-missing')],
    'one lock of two without a stamp': [{ locks: [{}, { stamp: undefined }] }, declined('no-stamp')],
    'an elector that writes as no pod': [
      { locks: [{ stamp: { type: 'not-a-pod', writer: 'not-a-pod' } }] },
      declined('not-a-pod'),
    ],
    'a Lease that a database reads': [
      { pod: waiter({ metadata: { ...deleted(), labels: { 'cnpg.io/cluster': 'lock-0' } } }) },
      declined('signals-stop'),
    ],
    'more locks than a Fence entry holds': [{ locks: Array(257).fill({}) }, declined('too-many-locks')],
    'server-side apply': [{ locks: [{ applied: true }] }, declined('elector-unsuited')],
    'clear: remove': [{ settings: { clear: 'remove' } }, declined('elector-unsuited')],
  };
  for (const writer of ['kubert', 'fabric8-kubernetes-client', 'Kubernetes Java Client', 'OpenAPI-Generator'])
    cases[writer] = [{ locks: [{}, { writer }] }, declined('elector-unsuited')];

  for (const [title, [facts, expected]] of Object.entries(cases))
    test(title, () => assert.deepEqual(plan(facts), expected));
});

test("a drain may last for the app's own grace period, or for a longer one that the deletion gives", () => {
  const graceOf = (seconds) =>
    drainEndsAt({ enrolled: { pod: waiter({ metadata: deleted(seconds) }) }, stoppedAt: 0 });
  assert.deepEqual([120, 60, 300].map(graceOf), [34_000, 34_000, 304_000]);
});
