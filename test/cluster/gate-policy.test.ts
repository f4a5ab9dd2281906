/** The gate by itself. The test makes up each offer, and calls as a cluster administrator with some pod's UID. */
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { api, type ApiError, type Json, open, openScene, path, until } from '../lab/index.ts';

const scene = await openScene('gate policy');
const { namespace } = scene;
after(scene.close);

const GATE = 'lease-handoff-gate';
const [LEADER, OTHER] = [crypto.randomUUID(), crypto.randomUUID()];
const ACQUIRED = '2030-01-01T00:00:00.000000Z';
const RENEWED = '2030-01-01T00:01:00.500000Z';
const UNTIL = '2030-01-01T00:01:45.500000Z';
const JUST_BEFORE = '2030-01-01T00:01:45.499999Z';
const JUST_AFTER = '2030-01-01T00:01:45.500001Z';
const STAMP = `${LEADER}/${ACQUIRED}/web/1`;
/** Stands for the version of the Lease that is written to. */
const VERSION = '$version';

/** Labels and annotations are named without our prefix. Null or undefined removes a field. */
interface Fields {
  labels?: Json;
  annotations?: Json;
  spec?: Json;
}

const OFFER: Fields = {
  labels: { offered: LEADER, watched: 'true' },
  annotations: { holder: STAMP, until: UNTIL },
  spec: { holderIdentity: '', leaseDurationSeconds: 15, acquireTime: ACQUIRED, renewTime: RENEWED },
};

function leaseWith(name: string, ...layers: Fields[]): Json {
  const merged = (part: keyof Fields, prefix = '') => {
    const fields = Object.entries(Object.assign({}, ...layers.map((layer) => layer[part])));
    return Object.fromEntries(fields.filter(([, v]) => v !== null).map(([key, v]) => [prefix + key, v]));
  };
  const [labels, annotations] = [
    merged('labels', 'lease-handoff.io/'),
    merged('annotations', 'lease-handoff.io/'),
  ];
  const metadata = { name, namespace, labels, annotations };
  return { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec: merged('spec') };
}

interface Case extends Fields {
  /** How the stored Lease differs from an offer. */
  old?: Fields;
  /** The caller's pod, or null for a caller that is none. */
  by?: string | null;
}

// Our webhooks would rewrite these writes, and the controller would withdraw these offers. Both leave an API server's
// identity alone, whereas the gate makes no exception.
const asProtected = (lease: Json): Json => {
  lease.metadata.labels['apiserver.kubernetes.io/identity'] = 'test';
  return lease;
};

/** A dry run on a Lease of its own. Gives the error, if there is one. */
async function attempt({ old = {}, by = OTHER, ...change }: Case): Promise<ApiError | undefined> {
  const name = crypto.randomUUID();
  const { resourceVersion } = (await api.create(asProtected(leaseWith(name, OFFER, old)))).metadata;
  const text = JSON.stringify(asProtected(leaseWith(name, OFFER, old, change)));
  const body = JSON.parse(text.replace(VERSION, resourceVersion));
  body.metadata.resourceVersion = resourceVersion;
  const headers = {
    'impersonate-user': 'administrator',
    'impersonate-group': 'system:masters',
    ...(by && { 'impersonate-extra-authentication.kubernetes.io%2fpod-uid': by }),
  };
  return open('PUT', `${path('leases', namespace, name)}?dryRun=All`, { headers, body }).then(
    (response) => void response.resume(),
    (error) => error,
  );
}

const takeAt = (time: string | null) => ({ holderIdentity: 'next', acquireTime: time, renewTime: time });
const take = takeAt(JUST_BEFORE);
const restore = { holderIdentity: 'web/1' };
const withoutOffer = { labels: { offered: null }, annotations: { until: null } };
const bare = {
  labels: { watched: null },
  annotations: { holder: null, until: null },
  spec: { holderIdentity: null, acquireTime: null, renewTime: null },
};
const probe = { annotations: { 'gate-probe': 'true' } };

/** The message tells the rule, and that it was no error in an expression that refused. */
function refuses(message: string, cases: Record<string, Case>): void {
  for (const [what, each] of Object.entries(cases)) {
    test(what, async () => {
      const error = await attempt(each);
      assert.match(
        error?.message ?? 'It was let through',
        new RegExp(`ValidatingAdmissionPolicy '${GATE}'.*${message}`),
      );
      assert.equal(error?.status, 403);
    });
  }
}

describe('the gate refuses', () => {
  refuses('the gate is in force', {
    "a shim's probe of a held Lease": {
      old: { ...withoutOffer, spec: restore },
      labels: { offered: LEADER },
      ...probe,
      by: LEADER,
    },
    'a probe of an offered one': probe,
    'a probe with no value': { annotations: { 'gate-probe': '' } },
  });

  refuses('its old leader has not been stopped', {
    "another pod's acquisition": { spec: take },
    'a second elector in the offering pod': { spec: take, by: LEADER },
    'the same, once the webhook has dropped the offer from its write': {
      ...withoutOffer,
      spec: take,
      by: LEADER,
    },
    'an acquisition by a caller that is no pod': { spec: take, by: null },
    'the same, if the label is empty': { old: { labels: { offered: '' } }, spec: take, by: null },
    'an acquisition whose holder was absent, not blank': {
      old: { spec: { holderIdentity: null } },
      spec: take,
    },
    'an acquisition that drops the offer': { ...withoutOffer, spec: take },
    'an acquisition that moves until back': { annotations: { until: ACQUIRED }, spec: take },
    'an acquisition that makes the offer its own': { labels: { offered: OTHER }, spec: take },
    'an acquisition for 1 s': { spec: { ...take, leaseDurationSeconds: 1 } },
    'an acquisition with no times': { spec: takeAt(null) },
    'an acquisition that is late only in its own time zone': {
      spec: takeAt('2030-01-01T09:01:45.499999+09:00'),
    },
    'a sign-off that is left from an earlier handover': {
      old: { annotations: { 'signed-off': '1' } },
      spec: take,
    },
    'an empty sign-off': { annotations: { 'signed-off': '' }, spec: take },
    'a restore of another holder': { spec: { holderIdentity: 'web' } },
    'a restore that renews': { spec: { ...restore, renewTime: JUST_BEFORE } },
    'a restore that acquires': { spec: { ...restore, acquireTime: RENEWED } },
    'a restore by a stamp of its own making': {
      annotations: { holder: `${LEADER}/${ACQUIRED}/next` },
      spec: { holderIdentity: 'next' },
    },
    "a restore by another pod's stamp": { old: { labels: { offered: crypto.randomUUID() } }, spec: restore },
    'a restore by a stale stamp': { old: { spec: { acquireTime: RENEWED } }, spec: restore },
    'a restore with no stamp and no times': {
      old: { ...bare, annotations: { holder: null } },
      spec: restore,
    },
  });

  refuses('keeps its lease-handoff.io labels', {
    'removing the label offered': { labels: { offered: null } },
    'the same by the offering pod': { labels: { offered: null }, by: LEADER },
    'the same with a sign-off': { labels: { offered: null }, annotations: { 'signed-off': VERSION } },
    'changing that label': { labels: { offered: OTHER } },
    'removing the label watched': { labels: { watched: null } },
    'changing the stamp': { annotations: { holder: `${LEADER}/${ACQUIRED}/next` } },
    'removing the stamp': { annotations: { holder: null } },
    'removing until': { annotations: { until: null } },
    'moving until back': { annotations: { until: JUST_BEFORE } },
    'removing all that is ours': { labels: { offered: null, watched: null }, annotations: bare.annotations },
  });

  refuses('a renewal must name its holder', {
    'a patch of renewTime alone': { by: LEADER, spec: { renewTime: JUST_BEFORE } },
  });
});

describe('the gate lets through', () => {
  const cases: Record<string, Case> = {
    'the offer': { old: { ...withoutOffer, spec: restore }, ...OFFER, by: LEADER },
    "the offering pod's retake": { spec: { ...take, ...restore }, by: LEADER },
    'a rewritten retake': {
      annotations: { until: JUST_AFTER },
      spec: { renewTime: JUST_BEFORE },
      by: LEADER,
    },
    'an edit that keeps the offer': { labels: { note: 'a' }, annotations: { leaving: 'a' } },
    'a signed-off acquisition': {
      labels: { offered: null },
      annotations: { until: null, 'signed-off': VERSION, holder: `${OTHER}/${JUST_BEFORE}/next` },
      spec: take,
    },
    'an acquisition at until': { spec: takeAt(UNTIL) },
    'an acquisition after until': { spec: takeAt(JUST_AFTER), by: null },
    'the same in another time zone': { spec: takeAt('2029-12-31T19:01:45.500001-05:00') },
    'a restore': { ...withoutOffer, spec: restore, by: null },
    'a release': { ...withoutOffer, spec: { leaseDurationSeconds: 1, renewTime: ACQUIRED } },
    'a release that leaves nothing': {
      ...bare,
      labels: { offered: null, watched: null },
      spec: { ...bare.spec, leaseDurationSeconds: null },
    },
    'an acquisition after a release that left the label': {
      old: { spec: { leaseDurationSeconds: 1 } },
      spec: { ...take, leaseDurationSeconds: 15 },
    },
    'an acquisition of a held Lease with the label': { old: { spec: restore }, spec: take },
    'removing the label from a held Lease': { old: { spec: restore }, ...withoutOffer },
    'an acquisition of a Lease that has only the label': { old: bare, spec: take },
    'an acquisition of a Lease that has the label and no spec': {
      old: { ...bare, spec: { ...bare.spec, leaseDurationSeconds: null } },
      spec: take,
    },
    'a probe of a Lease without the label': { old: withoutOffer, ...probe },
  };
  for (const [what, each] of Object.entries(cases))
    test(what, async () => assert.ifError(await attempt(each)));
});

test("the API server's type check has no warning about the gate", async () => {
  const url = path('validatingadmissionpolicies', '', GATE);
  const { expressionWarnings } = await until(
    'the check',
    async () => (await api.get(url)).status?.typeChecking,
  );
  assert.equal(expressionWarnings, undefined);
});
