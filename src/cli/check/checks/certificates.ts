/** Whether the API server will trust the webhook's certificate, and for how long. */
import { X509Certificate } from 'node:crypto';
import { pathOf, SECRETS } from '../../../cluster/client/paths.ts';
import type { StringMap } from '../../../model/kubernetes.ts';
import { PRODUCT } from '../../../model/names.ts';
import { certificateBlocks } from '../../../webhook/pem.ts';
import { readDeployment } from '../../cluster.ts';
import { count } from '../../text.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';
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

/** What the API server needs to trust one webhook. The certificates are in PEM. */
export interface Trust {
  /** The Secret's tls.crt: the leaf, then any intermediates. */
  served: string;
  caBundle: string;
  /** The name that the API server asks for. */
  host: string;
}

const DAY_MS = 86_400_000;
// Time enough to get a new certificate through a slow approval.
const WARN_DAYS = 60;

export function judgeChain(trust: Trust, now: number): Verdict {
  const chain = chainOf(trust);
  if (typeof chain === 'string') return failed(chain);
  // Go's TLS client ignores the common name.
  if (!chain[0]?.checkHost(trust.host, { subject: 'never' })) {
    return failed(`the certificate is not for ${trust.host}`);
  }
  for (const [i, { validFromDate, validToDate }] of chain.entries()) {
    if (+validToDate < now) return failed(`${roleOf(i)} expired on ${day(validToDate)}`);
    if (+validFromDate > now)
      return failed(`${roleOf(i)} is not valid before ${validFromDate.toISOString()}`);
  }
  return ok(`valid for ${trust.host}, and signed by the caBundle`);
}

/** The CA's date counts too: cert-manager lets a leaf outlive it. */
export function judgeExpiry(trust: Trust, now: number): Verdict {
  const chain = chainOf(trust);
  if (typeof chain === 'string') return failed(chain);
  const ends = chain.map(({ validToDate }, i) => ({
    role: roleOf(i),
    date: day(validToDate),
    days: Math.floor((+validToDate - now) / DAY_MS),
  }));
  const soon = ends.filter(({ days }) => days < WARN_DAYS);
  return soon.length > 0
    ? warning(
        soon.map((end) => `${end.role} expires in ${count(end.days, 'day')}, on ${end.date}`).join('; '),
      )
    : ok(ends.map(({ role, date }) => `${role} lasts until ${date}`).join(', '));
}

/** The chain from the leaf to a certificate of the bundle, or a sentence that says why there is none. */
function chainOf({ served, caBundle }: Trust): X509Certificate[] | string {
  const [leaf, ...intermediates] = readableCertificates(served);
  if (!leaf) return "the Secret's tls.crt holds no certificate";
  // A bundle keeps the old CA beside its renewal, with the same key.
  const roots = readableCertificates(caBundle).sort((a, b) => +b.validToDate - +a.validToDate);
  if (roots.length === 0) return 'the webhook has no CA in its caBundle';

  const chain = [leaf];
  let last = leaf;
  while (!roots.some((root) => root.raw.equals(last.raw))) {
    const issuer = [...roots, ...intermediates].find(
      (ca) => ca.ca && !chain.includes(ca) && last.checkIssued(ca) && last.verify(ca.publicKey),
    );
    if (!issuer) return "the certificate is not signed by a CA in the webhook's caBundle";
    chain.push((last = issuer));
  }
  return chain;
}

/** As the API server does, this passes over a block that cannot be read. */
function readableCertificates(pem: string): X509Certificate[] {
  return certificateBlocks(pem).flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

const roleOf = (position: number): string => (position === 0 ? 'the certificate' : 'its CA');
const day = (date: Date): string => date.toISOString().slice(0, 10);
