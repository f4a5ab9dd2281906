/** `npm run lab`: a cluster with the product installed for all namespaces, left running. */
import { whyNoLab } from './cluster.ts';
import { busyboxImage, electorImage } from './images.ts';
import { labFolder } from './settings.ts';
import { startLab } from './start.ts';

const obstacle = whyNoLab();
if (obstacle) {
  console.error(`Cannot start: ${obstacle}.`);
  process.exit(1);
}

await startLab({ progress: console.log });
console.log(`Ready in ${labFolder()}, with the images ${await electorImage()} and ${await busyboxImage()}.

  test/lab/cluster run kubectl get pods --all-namespaces
  test/lab/cluster down`);
