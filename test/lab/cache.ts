export { cached, hashOf } from '../../release/cache.ts';
