/** Earlier releases of the product, built from this repository's history. */
import { cp, mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { buildApp, buildShim, CONTROLLER_SETTINGS, HOST_ARCHITECTURE } from '../../release/layers.ts';
import { cached } from './cache.ts';
import { exec } from './exec.ts';
import type { Image } from './images.ts';
import { runtimeLayers } from './product-image.ts';
import { ROOT } from './settings.ts';

export interface ProductRelease {
  chart: string;
  image: Image;
}

/** A shallow clone lacks them. */
export const hasCommit = (commit: string): Promise<boolean> =>
  exec('git', ['cat-file', '-e', `${commit}^{commit}`]).then(
    () => true,
    () => false,
  );

/** Its own source, chart and npm packages, on today's Node. The image's tag is the commit. */
export async function buildRelease(commit: string): Promise<ProductRelease> {
  const folder = await cached('whole-release', commit, async (out) => {
    const [source, rootfs] = [join(out, 'source'), join(out, 'rootfs')];
    await mkdir(source);
    await exec('git', ['archive', '--output', join(out, 'source.tar'), commit]);
    await exec('tar', ['--extract', '--file', join(out, 'source.tar'), '--directory', source]);
    await symlink(join(ROOT, 'node_modules'), join(source, 'node_modules'));
    await buildApp(rootfs, source);
    // Today's packages may lack one that the release imports.
    const app = join(rootfs, 'app');
    await cp(join(source, 'package-lock.json'), join(app, 'package-lock.json'));
    await exec('npm', ['ci', '--omit=dev', '--ignore-scripts', '--no-bin-links', '--no-audit'], { cwd: app });
    await buildShim(rootfs, HOST_ARCHITECTURE, source);
  });
  const [base = ''] = await runtimeLayers();
  const layers = [base, join(folder, 'rootfs')];
  return {
    chart: join(folder, 'source/manifests/chart'),
    image: { ...CONTROLLER_SETTINGS, name: `lease-handoff:${commit}`, layers },
  };
}
