import { Command, InvalidArgumentError, Option } from 'commander';
import type { CheckOptions } from './command.ts';
import { parseNamespace, withClusterOptions } from '../options.ts';

export function checkCommand(): Command {
  const command = new Command('check')
    .summary('test the install, and say how to mend what fails')
    .description('Tests the install, or with --pre the cluster. The exit status is 1 if a check fails.')
    .option('--pre', 'test whether the cluster is ready for an install')
    .option(
      '--manifest <file>',
      'with --pre, the output of `helm template` to try, or - (default: the chart with its defaults)',
    )
    .option('-n, --namespace <name>', "the install's namespace (default: search for it)", parseNamespace)
    .option('--probe-namespace <name>', 'where to try pods (default: a covered one)', parseNamespace)
    .addOption(
      new Option('--pull <policy>', "how a short-lived pod tries the shim's image; skip runs no pod")
        .choices(['as-installed', 'always', 'skip'])
        .default('as-installed'),
    )
    .addOption(
      new Option('--pull-timeout <duration>', 'how long to wait for that pod')
        .argParser(parsePullTimeout)
        .default(60, '1m'),
    )
    .addOption(
      new Option('--wait <duration>', 'how long to wait, in all, for a new install to settle')
        .argParser(parseSeconds)
        .default(30, '30s'),
    );
  return withClusterOptions(command).action(async (options: CheckOptions) => {
    const { check } = await import('./command.ts');
    process.exitCode = await check(options);
  });
}

function parseSeconds(text: string): number {
  const match = /^(?=\d)(?:(\d+)m)?(?:(\d+)s?)?$/.exec(text);
  if (!match) throw new InvalidArgumentError('It must be like 0, 45s or 2m.');
  return Number(match[1] ?? 0) * 60 + Number(match[2] ?? 0);
}

/** The timeout is limited, because it is also how long the pod stays if `check` is killed. */
function parsePullTimeout(text: string): number {
  const seconds = parseSeconds(text);
  if (seconds >= 1 && seconds <= 600) return seconds;
  throw new InvalidArgumentError('It must be from 1s to 10m. To run no pod, pass --pull skip.');
}
