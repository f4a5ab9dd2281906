/** Which values an install keeps, and where its certificate comes from. */

/** What the user has set. The chart checks them. */
export interface Values {
  registry?: unknown;
  image?: Record<string, unknown> | null;
  shim?: Record<string, unknown> | null;
  tls?: { certManager?: boolean; secretName?: string; caBundle?: string } | null;
}

/**
 * Keeps every value but those that would hold the install on the images of before. A mirror stays for as long as the
 * images go to the same registry. Gives the names of the dropped values too.
 */
export function keepValues(earlier: Values, sameRegistry: boolean): { kept: Values; dropped: string[] } {
  const kept = structuredClone(earlier);
  const dropped: string[] = [];
  const drop = (parent: object | null | undefined, key: string, prefix = ''): void => {
    if (!parent || !Reflect.get(parent, key)) return;
    Reflect.deleteProperty(parent, key);
    dropped.push(prefix + key);
  };
  for (const key of ['tag', 'digest']) drop(kept.image, key, 'image.');
  if (!sameRegistry) {
    drop(kept, 'registry');
    for (const key of ['registry', 'repository']) drop(kept.image, key, 'image.');
    drop(kept.shim, 'image', 'shim.');
  }
  return { kept, dropped };
}

export interface CertificateFacts {
  /** With those of this run. */
  tls: Values['tls'];
  /** The value before this run. */
  earlierBundle?: string;
  hasCertManager: boolean;
  /** The Secret, if it exists. */
  secret?: { ca: string; isOurs: boolean };
}

export interface CertificatePlan {
  source: 'cert-manager' | 'user' | 'secret' | 'new';
  /** The value to install with, but for the CA of a new certificate. */
  caBundle: string;
}

export function planCertificate(facts: CertificateFacts): CertificatePlan {
  const { tls, earlierBundle, hasCertManager, secret } = facts;
  const caBundle = tls?.caBundle ?? '';
  const isGiven = caBundle !== '' && caBundle !== earlierBundle;
  const wantsCertManager = tls?.certManager ?? (hasCertManager && caBundle === '');
  if (wantsCertManager) return { source: 'cert-manager', caBundle: isGiven ? caBundle : '' };
  if (isGiven) return { source: 'user', caBundle };
  // The replicas serve the old certificate for a while, so its CA stays in the bundle until the next run.
  if (!secret) return { source: 'new', caBundle };
  return { source: 'secret', caBundle: secret.isOurs ? secret.ca : caBundle || secret.ca };
}
