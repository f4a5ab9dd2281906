import { existsSync } from 'node:fs';
import { labPath } from './settings.ts';

/** Whether the running lab was started with IMAGE_VOLUMES. */
export const hasImageVolumes = (): boolean => existsSync(labPath('runtime'));
