import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Random } from '../../../tools/chaos/random.ts';

const CARDS = [...'abcdefgh'];
const dealt = (random) => random.deal(CARDS).take(16).toArray();

it('deals the same order for the same seed and stream, and only then', () => {
  assert.deepEqual(dealt(new Random('x').stream('a')), dealt(new Random('x').stream('a')));
  assert.notDeepEqual(dealt(new Random('x').stream('a')), dealt(new Random('x').stream('b')));
  assert.notDeepEqual(dealt(new Random('x').stream('a')), dealt(new Random('y').stream('a')));
});

it('deals every card before any comes again', () => {
  const cards = dealt(new Random('x'));
  assert.deepEqual([cards.slice(0, 8).sort(), cards.slice(8).sort()], [CARDS, CARDS]);
});
