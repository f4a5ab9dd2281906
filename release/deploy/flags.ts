import { Command, InvalidArgumentError, Option } from 'commander';
import { parseNamespace } from '../../src/cli/options.ts';
import { keyOption } from '../cosign.ts';

export interface Flags {
  registry?: string;
  loaded?: boolean;
  key?: string;
  namespace?: string;
  context?: string;
  kubeconfig?: string;
  timeout: string;
  /** Helm's flags for values, in the order in which they were given. */
  values: string[];
}

function parseTimeout(text: string): string {
  if (/^(?=.*[1-9])(\d+m)?(\d+s)?$/.test(text)) return text;
  throw new InvalidArgumentError('It must be like 90s or 10m.');
}

export function parseFlags(): Flags {
  const values: string[] = [];
  const command = new Command('npm run deploy --')
    .description(
      'Builds the working tree, pushes its images, installs or upgrades it with Helm, and checks the install. ' +
        'With neither --registry nor --loaded, it only writes image archives for kind, minikube and k3d.',
    )
    .option('--registry <host/path>', 'where to push, such as registry.example.com/platform')
    .addOption(new Option('--loaded', 'install the archives that you have loaded').conflicts('registry'))
    .addOption(keyOption())
    .option('-n, --namespace <name>', 'for a first install (default: lease-handoff)', parseNamespace)
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)')
    .option('--timeout <duration>', 'how long the new replicas may take', parseTimeout, '5m')
    .optionsGroup("The chart's values, as Helm takes them. Those of earlier runs are kept:")
    .showHelpAfterError('(add --help for usage)');
  const forHelm = ['set', 'set-string', 'set-json', 'set-file'].map((name) => `--${name} <key=value>`);
  for (const flags of ['-f, --values <file>', ...forHelm]) {
    const option = new Option(flags);
    command.addOption(option).on(`option:${option.name()}`, (text: string) => {
      values.push(`--${option.name()}=${text}`);
    });
  }
  return { ...command.parse().opts<Flags>(), values };
}
