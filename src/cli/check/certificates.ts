import { PRODUCT } from '../../objects/names.ts';
import type { StringMap } from '../../objects/kubernetes.ts';
import { pathOf, SECRETS } from '../../kube/paths.ts';
import { readDeployment } from '../install.ts';
import type { Trust } from './certificate-verdicts.ts';
import { type Context, installOf } from './context.ts';
import { failed, type Verdict } from './verdict.ts';
import { readWebhooks } from './webhooks.ts';

/** Judges the served certificate against each webhook's own bundle, and gives the first complaint. */
export async function checkTrust(
  context: Context,
  judge: (trust: Trust, now: number) => Verdict,
): Promise<Verdict> {
  const { api } = context;
  const { namespace } = installOf(context);
  const volumes = (await readDeployment(api, namespace))?.spec.template.spec.volumes ?? [];
  const [name = `${PRODUCT}-tls`] = volumes.flatMap((volume) => volume.secret?.secretName ?? []);
  const secret = await api.get<{ data?: StringMap }>(pathOf(SECRETS, { namespace, name }));
  if (!secret) return failed(`there is no Secret ${namespace}/${name}`);

  const served = decode(secret.data?.['tls.crt']);
  const verdicts = (await readWebhooks(context))
    .flatMap(({ webhooks }) => webhooks)
    .map(({ clientConfig: { caBundle, service = { namespace, name: PRODUCT } } }) =>
      judge(
        { served, caBundle: decode(caBundle), host: `${service.name}.${service.namespace}.svc` },
        Date.now(),
      ),
    );
  return verdicts.find(({ result }) => result !== 'ok') ?? verdicts[0] ?? failed('there is no webhook');
}

function decode(base64 = ''): string {
  return Buffer.from(base64, 'base64').toString();
}
