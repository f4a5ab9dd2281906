import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { exec } from './exec.ts';
import { ROOT } from './settings.ts';

/** Runs git in a test's repository, whatever the user's own settings are. */
export function git(repository: string, ...args: string[]): Promise<string> {
  const settings = [
    'user.name=test',
    'user.email=test@example.com',
    'commit.gpgsign=false',
    'tag.gpgsign=false',
  ];
  return exec('git', [...settings.flatMap((setting) => ['-c', setting]), ...args], { cwd: repository });
}

export async function commitAll(repository: string): Promise<void> {
  await git(repository, 'init');
  await git(repository, 'add', '.');
  await git(repository, 'commit', '--no-verify', '--allow-empty', '--message=Test');
}

/** Makes a repository with the working tree's files, so that uncommitted changes are tested too. */
export async function commitCopy(repository: string): Promise<void> {
  const files = await git(ROOT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(repository, file));
  await commitAll(repository);
}
