/** What the commands' flags have in common. Commander prints the flag and its value before a parser's error. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import { NAMESPACE_NAME } from '../model/enrolment/namespaces.ts';

/** The flags that `status` and `check` share with kubectl. */
export function withClusterOptions(command: Command): Command {
  return command
    .addOption(
      new Option('-o, --output <format>', 'how to print').choices(['table', 'json']).default('table'),
    )
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)');
}

export function parseNamespace(text: string): string {
  if (NAMESPACE_NAME.test(text)) return text;
  throw new InvalidArgumentError('It is not a namespace name.');
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}
