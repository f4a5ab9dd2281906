import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readPins } from '../../../release/base.ts';
import { ARCHITECTURES } from '../../../release/layers.ts';
import manifest from '../../../package.json' with { type: 'json' };

test('every architecture has the same Node, of the version that the CLI asks for', async () => {
  const pins = await readPins();
  const versions = ARCHITECTURES.map((architecture) => {
    const specs = Object.keys({ ...pins[architecture].conda, ...pins[architecture].npm });
    return /^(?:nodejs=|node-linux-\w+@)([\d.]+)/m.exec(specs.join('\n'))[1];
  });
  assert.equal(new Set(versions).size, 1, versions.join(', '));
  assert.equal(`>=${parseInt(versions[0])}`, manifest.engines.node);
});
