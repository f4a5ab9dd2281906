import { readFileSync } from 'node:fs';
import { PRODUCT } from './model/names.ts';

const text = readFileSync(new URL('../package.json', import.meta.url), 'utf8');
const manifest = JSON.parse(text) as { version: string; shimImage?: string };

export const VERSION = manifest.version;

/** An image that holds the shim. `deploy` and `release` write the one that they pushed into their CLI's package. */
export const DEFAULT_IMAGE = manifest.shimImage ?? `${PRODUCT}:${VERSION}`;
