import { parse } from 'yaml';
import { z } from 'zod';
import { type Config, configSchema } from './schema.ts';

/** Throws one error that names every wrong setting. */
export function parseConfig(yaml: string): Config {
  const result = configSchema.safeParse(parse(yaml) ?? {});
  if (result.success) return result.data;
  throw new Error(
    result.error.issues
      .map(({ path, message }) => `${z.core.toDotPath(path) || 'top level'}: ${message}`)
      .join('\n'),
  );
}
