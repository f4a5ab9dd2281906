import { Command } from 'commander';
import type { ConnectOptions } from '../../cluster/client/connect.ts';

export function uninstallCommand(): Command {
  return new Command('uninstall')
    .summary('finish a removal, and clean the Leases')
    .description(
      "Run it after helm uninstall or kubectl delete. It withdraws offers, waits for fenced pods to end, takes lease-handoff's finalizers off, and removes its labels and annotations from Leases and from its Namespace. It is safe to interrupt, and to run again.",
    )
    .option('--context <name>', 'the kubeconfig context to use')
    .option('--kubeconfig <file>', 'the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)')
    .action(async (options: ConnectOptions) => {
      const { uninstall } = await import('./command.ts');
      await uninstall(options);
    });
}
