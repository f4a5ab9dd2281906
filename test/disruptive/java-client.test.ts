/** It is in this suite because two starting JVMs would starve a handover beside them. */
import { handOverAfterExit, LIBRARIES } from '../electors/libraries.ts';
import { labTest } from '../lab/index.ts';

// The one library that a blank holder does not free. `npm run test:electors` has the rest.
labTest('the official Java client gets its holder removed, and a standby leads', (scene, t) =>
  handOverAfterExit(LIBRARIES['the official Java client'], scene, t),
);
