import { Command } from 'commander';
import type { CertsOptions } from './folder.ts';
import { PRODUCT } from '../../model/names.ts';
import { parseNamespace, wholeNumber } from '../options.ts';

const days = wholeNumber(1, 36_500);

export function certsCommand(): Command {
  return new Command('certs')
    .summary("make the webhook's certificate, without cert-manager")
    .description(
      'Writes ca.crt, ca.key, tls.crt and tls.key. A CA that is in the folder already is kept and signs the new certificate.',
    )
    .option(
      '-n, --namespace <name>',
      `the namespace that ${PRODUCT} is installed in`,
      parseNamespace,
      PRODUCT,
    )
    .requiredOption('--out <folder>', 'where to write the files')
    .option('--days <number>', 'how long the certificate lasts, at most as long as its CA', days, 365)
    .option('--ca-days <number>', 'how long a new CA lasts', days, 3650)
    .action(async (options: CertsOptions) => {
      const { writeCertificates } = await import('./folder.ts');
      const { serviceName } = await import('./issue.ts');
      const { caIsNew, caExpires, leafExpires } = writeCertificates(options);
      const until = (date: Date): string => `valid until ${date.toISOString().slice(0, 10)}`;
      console.log(`${caIsNew ? 'Wrote a new' : 'Kept the'} CA in ${options.out}, ${until(caExpires)}.`);
      console.log(`Wrote tls.crt and tls.key for ${serviceName(options.namespace)}, ${until(leafExpires)}.`);
      console.log('Keep ca.key out of the cluster. It is needed only to renew.');
    });
}
