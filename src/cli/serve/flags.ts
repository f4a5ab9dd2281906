import { Command, Option } from 'commander';
import { LOG_LEVELS } from '../../model/config/log-levels.ts';
import { parseNamespace, wholeNumber } from '../options.ts';
import type { ServeOptions } from './settings.ts';

export function serveCommand(): Command {
  return new Command('serve')
    .description('run the controller and the webhook, as the chart does')
    .option('--config <file>', "the install's settings, as YAML or JSON")
    .option('--install-namespace <name>', "the Namespace that holds the Fence's backup", parseNamespace)
    .addOption(
      new Option(
        '--config-map <name>',
        "the ConfigMap in the install's namespace whose targets to follow",
      ).env('LEASE_HANDOFF_CONFIG_MAP'),
    )
    .option('--tls-dir <folder>', 'where tls.crt and tls.key are, for the webhook')
    .option('--port <number>', "the webhook's HTTPS port", wholeNumber(1, 65_535), 10_250)
    .option('--health-port <number>', 'the HTTP port of the probes and metrics', wholeNumber(1, 65_535), 8080)
    .addOption(new Option('--log-level <level>').choices(LOG_LEVELS).default('info'))
    .option('--shutdown-delay <seconds>', 'how long to serve on after SIGTERM', wholeNumber(0, 300), 5)
    .option('--kubeconfig <file>', "the kubeconfig to use (default: as kubectl, or the pod's own account)")
    .option('--context <name>', 'the kubeconfig context to use')
    .action(async (options: ServeOptions) => {
      const { serve } = await import('./run.ts');
      await serve(options);
    });
}
