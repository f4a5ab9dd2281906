import { Command, InvalidArgumentError, Option } from 'commander';
import type { CheckOptions } from '../diagnose/check/command.ts';
import { withClusterOptions } from './cluster-options.ts';
import { requireClusterSupport } from './node-version.ts';
import { parseNamespace } from './parsers.ts';

export function checkCommand(): Command {
  const command = new Command('check')
    .summary('test the install, and say how to mend what fails')
    .description('Tests the install, or with --pre the cluster. The exit status is 1 if a check fails.')
    .option('--pre', 'test whether the cluster is ready for an install')
    .option('-n, --namespace <name>', "the install's namespace (default: search for it)", parseNamespace)
    .option('--probe-namespace <name>', 'where to dry-run a pod (default: a covered one)', parseNamespace)
    .addOption(
      new Option('--wait <duration>', 'how long to wait, in all, for a new install to settle')
        .argParser(parseSeconds)
        .default(30, '30s'),
    );
  return withClusterOptions(command).action(async (options: CheckOptions) => {
    requireClusterSupport('check');
    const { check } = await import('../diagnose/check/command.ts');
    process.exitCode = await check(options);
  });
}

function parseSeconds(text: string): number {
  const match = /^(?=\d)(?:(\d+)m)?(?:(\d+)s?)?$/.exec(text);
  if (!match) throw new InvalidArgumentError('It must be like 0, 45s or 2m.');
  return Number(match[1] ?? 0) * 60 + Number(match[2] ?? 0);
}
