import { Command } from 'commander';
import type { StatusOptions } from './command.ts';
import { parseNamespace, wholeNumber, withClusterOptions } from '../options.ts';

export function statusCommand(): Command {
  const command = new Command('status')
    .summary('show whether each lock is covered however its leader ends, and the fix if not')
    .description(
      "Shows a namespace's locks, and those that its pods hold elsewhere. It changes nothing, and works before the install. With -o values it prints its advice as the chart's targets, for helm upgrade -f.",
    )
    .option('-n, --namespace <name>', "the namespace to show (default: the context's)", parseNamespace)
    .option('-A, --all-namespaces', 'show all namespaces')
    .option(
      '--look <seconds>',
      'how long to watch for renewals, which show the retry period (default: 2.5)',
      wholeNumber(0, 120),
    );
  const output = withClusterOptions(command).options.find((option) => option.long === '--output');
  output?.choices([...(output.argChoices ?? []), 'wide', 'values']);
  return command.action(async (options: StatusOptions) => {
    const { status } = await import('./command.ts');
    await status(options);
  });
}
