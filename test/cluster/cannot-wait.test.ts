import assert from 'node:assert/strict';
import { deletePod, labTest, PRODUCT } from '../lab/index.ts';

labTest(
  'an enabled pod that cannot wait is left as it is, and handed over after exit',
  async ({ deploy, history }) => {
    const web = await deploy({
      mode: 'enabled',
      drain: 0,
      patch: ({ spec }) => void (spec.shareProcessNamespace = true),
    });
    const { leader } = await web.settled();
    assert.equal(leader.spec.containers[0].lifecycle, undefined);
    assert.partialDeepStrictEqual((await web.recorded(leader)).spec, {
      mode: 'enabled',
      release: 'after-exit',
    });

    await deletePod(leader);
    await web.successor(leader);
    await history.catchUp('leases');
    assert.equal(history.releases()[0].by, PRODUCT);
    await history.assertOneWriter();
  },
);
