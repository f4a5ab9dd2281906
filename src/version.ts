import { readFileSync } from 'node:fs';
import { PRODUCT } from './model/names.ts';

const manifest = readFileSync(new URL('../package.json', import.meta.url), 'utf8');

export const VERSION = (JSON.parse(manifest) as { version: string }).version;

/** No image is published, so the default names no registry. */
export const DEFAULT_IMAGE = `${PRODUCT}:${VERSION}`;
