/** Corrects a kubeconfig's user where @kubernetes/client-node 2.0.2 would act as another one than kubectl does. */
import { existsSync, readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import { basename, resolve } from 'node:path';
import { z } from 'zod';

const text = z.string().nullish();

/** Any other field is dropped, such as `token-file`, which only the library would read. */
export const userFields = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  'auth-provider': z.looseObject({ name: text }).nullish(),
  exec: z.looseObject({ command: text }).nullish(),
  as: text,
  'as-uid': text,
  'as-groups': z.array(z.string()).nullish(),
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
});
type User = z.output<typeof userFields>;

/** The entry for the library, with absolute paths. */
export function credentialsOf(user: User, folder: string): User {
  const inFolder = (path?: string | null): string | undefined => (path ? resolve(folder, path) : undefined);
  const token = tokenOf(user, inFolder(user.tokenFile));
  // A credential in the file wins over a plugin.
  const hasOwn = [token, user.username, user['client-certificate'], user['client-certificate-data']].some(
    Boolean,
  );
  const command = user.exec?.command ?? '';
  const exec = user.exec && {
    ...user.exec,
    command: basename(command) === command ? command : inFolder(command),
  };
  return {
    ...user,
    as: undefined,
    token,
    password: user.password ?? '',
    'client-certificate': inFolder(user['client-certificate']),
    'client-key': inFolder(user['client-key']),
    exec: hasOwn ? undefined : exec,
  };
}

/** The library ignores tokenFile. For kubectl it wins over a token, and may be missing or empty only beside one. */
function tokenOf({ token }: User, file: string | undefined): User['token'] {
  const found = (file && existsSync(file) && readFileSync(file, 'utf8').trim()) || token;
  if (file && !found) throw new Error(`the kubeconfig's tokenFile ${file} is missing or empty`);
  return found;
}

/** The library knows only `as`. A header with several values is sent once for each. */
export function impersonationOf(user: User): OutgoingHttpHeaders {
  const headers: Record<string, (string | null | undefined)[]> = {
    'impersonate-user': [user.as],
    'impersonate-uid': [user['as-uid']],
    'impersonate-group': user['as-groups'] ?? [],
  };
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
    const escaped = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
    headers[`impersonate-extra-${escaped.toLowerCase()}`] = values;
  }
  const sent = Object.entries(headers).filter(([, values]) => values.some(Boolean));
  if (sent.length > 0 && !user.as) {
    throw new Error("the kubeconfig's as-uid, as-groups and as-user-extra need a user in `as`");
  }
  // Node writes a header's characters as Latin-1, and the API server reads UTF-8.
  const asBytes = (value?: string | null): string => Buffer.from(value ?? '').toString('latin1');
  return Object.fromEntries(sent.map(([name, values]) => [name, values.map(asBytes)]));
}
