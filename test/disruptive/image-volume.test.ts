import assert from 'node:assert/strict';
import { hasImageVolumes } from '../lab/image-volumes.ts';
import { assertReleasedBeforeSigterm, deletePod, kubectl, labTest, product } from '../lab/index.ts';

labTest(
  'with image volumes, a leader hands over, kubectl drain needs no flag, and check says so',
  {
    skip: !hasImageVolumes() && 'this lab was started without IMAGE_VOLUMES=1',
    labels: { 'pod-security.kubernetes.io/enforce': 'restricted' },
  },
  async ({ deploy, history, namespace }, t) => {
    const values = product.values();
    t.after(() => product.install(values));
    await product.install({ ...values, shim: { delivery: 'image-volume' } });

    const name = `web-${namespace.slice(-6)}`;
    const web = await deploy({
      name,
      mode: 'pre-stop',
      drain: 2,
      patch: ({ spec }) => {
        spec.securityContext = {
          runAsNonRoot: true,
          runAsUser: 1234,
          seccompProfile: { type: 'RuntimeDefault' },
        };
        spec.containers[0].securityContext = {
          allowPrivilegeEscalation: false,
          capabilities: { drop: ['ALL'] },
        };
      },
    });
    const { leader } = await web.settled();
    assert.equal(leader.spec.initContainers, undefined);
    const drain = ['drain', leader.spec.nodeName, '--dry-run=server', `--pod-selector=app=${name}`];
    assert.match(await kubectl(drain), /evicting pod .*web-/);

    await deletePod(leader);
    await assertReleasedBeforeSigterm(history, leader);
    await web.successor(leader);
    await web.gone(leader);
    await history.assertOneWriter();

    // Before 1.35 it is a warning, since a node does not show its feature gates.
    const { checks } = JSON.parse(await product.cli(['check', '-o', 'json']));
    const { result, message } = checks.find(({ id }) => id === 'injection');
    assert.match(`${result}: ${message}`, /^ok: .*image volume|^warning: .*off by default/);
  },
);
