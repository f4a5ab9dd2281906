/** The webhook's certificate: cert-manager's where that is installed, or else one that `deploy` makes. */
import { createCa, issueLeaf } from '../../src/cli/certs/issue.ts';
import { hasCertManager } from '../../src/cli/check/checks/installation.ts';
import { unless } from '../../src/cluster/client/errors.ts';
import { NAMESPACES, pathOf, SECRETS } from '../../src/cluster/client/paths.ts';
import type { Stored, StringMap } from '../../src/model/kubernetes.ts';
import { GROUP, PRODUCT } from '../../src/model/names.ts';
import type { Target } from './target.ts';
import { planCertificate, type Values } from './values.ts';

/** Nothing renews it, so it lasts long. The CA's key is not kept, so the CA can sign no other. */
const DAYS = 3650;
const MADE_BY = { key: `${GROUP}/made-by`, value: 'deploy' };

export interface Certificate {
  description: string;
  /** The value to install with. */
  tls: Values['tls'];
  /** To be stored before the install, if the certificate is new. */
  secret?: object;
}

function issue(namespace: string, name: string): { ca: string; secret: object } {
  const ca = createCa(DAYS);
  const leaf = issueLeaf(ca, namespace, DAYS);
  const secret = {
    metadata: {
      name,
      labels: { 'app.kubernetes.io/name': PRODUCT },
      annotations: { [MADE_BY.key]: MADE_BY.value },
    },
    type: 'kubernetes.io/tls',
    stringData: { 'tls.crt': leaf.cert, 'tls.key': leaf.key, 'ca.crt': ca.cert },
  };
  return { ca: ca.cert, secret };
}

/** It writes nothing. */
export async function chooseCertificate(
  { api, namespace }: Target,
  { tls }: Values,
  earlier: Values,
): Promise<Certificate> {
  const name = tls?.secretName ?? `${PRODUCT}-tls`;
  const stored = await api.get<Stored & { data?: StringMap }>(pathOf(SECRETS, { namespace, name }));
  const { source, caBundle } = planCertificate({
    tls,
    earlierBundle: earlier.tls?.caBundle,
    hasCertManager: await hasCertManager(api),
    secret: stored && {
      ca: atob(stored.data?.['ca.crt'] ?? ''),
      isOurs: stored.metadata.annotations?.[MADE_BY.key] === MADE_BY.value,
    },
  });
  if (source === 'cert-manager')
    return { description: 'cert-manager issues it', tls: { ...tls, caBundle: caBundle || undefined } };

  const own = { ...tls, certManager: false, caBundle };
  if (source !== 'new') return { description: `the one in the Secret ${name}`, tls: own };
  const { ca, secret } = issue(namespace, name);
  const description = `a new one for ten years, in the Secret ${name}`;
  return { description, tls: { ...own, caBundle: ca + caBundle }, secret };
}

/** Creates the namespace too, which Helm needs. */
export async function storeCertificate({ api, namespace }: Target, { secret }: Certificate): Promise<void> {
  await unless([409], api.create(pathOf(NAMESPACES), { metadata: { name: namespace } }));
  if (secret) await api.create(pathOf(SECRETS, { namespace }), secret);
}
