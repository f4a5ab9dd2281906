import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { Counter, type Registry } from 'prom-client';
import { gauge } from '../cluster/gauge.ts';
import { parseCertificates } from './pem.ts';

export interface ServingCertificate {
  pair: { cert: string; key: string };
  leaf: X509Certificate;
  /** The leaf's issuer, if ca.crt has it. */
  ca?: X509Certificate;
}

export async function readCertificate(folder: string): Promise<ServingCertificate> {
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8');
  try {
    const [cert, key] = await Promise.all([read('tls.crt'), read('tls.key')]);
    const chain = parseCertificates(cert);
    const [leaf] = chain;
    if (!leaf) throw new Error('tls.crt holds no PEM certificate');
    // tls.createSecureContext would accept an RSA certificate with an EC key, and fail every handshake.
    if (!leaf.checkPrivateKey(createPrivateKey(key))) throw new Error('tls.key is not the key of tls.crt');
    // Serving needs no CA, so a missing or damaged bundle must not hold up a renewal.
    const bundle = await read('ca.crt')
      .then(parseCertificates)
      .catch(() => []);
    // While a CA is rotated the bundle has two, and only the expiry of the one in use matters.
    const ca = bundle.find((candidate) => chain.some((link) => link.verify(candidate.publicKey)));
    return { pair: { cert, key }, leaf, ca };
  } catch (cause) {
    throw new Error(`cannot use the certificate in ${folder}: ${(cause as Error).message}`, { cause });
  }
}

interface ReloadOptions {
  tlsDir: string;
  log: Logger;
  registry: Registry;
  reloadIntervalMs?: number;
}

/**
 * Calls `use` with each new good pair, until the returned function is called. It polls, because a file
 * watch loses the files of a Secret when the kubelet swaps them.
 */
export function followCertificate(
  initial: ServingCertificate,
  use: (pair: ServingCertificate['pair']) => void,
  { tlsDir, log, registry, reloadIntervalMs = 5000 }: ReloadOptions,
): () => void {
  let current = initial;
  const expiry = {
    name: 'lease_handoff_certificate_expiry_timestamp_seconds',
    help: 'When the certificate in use, and the CA that issued it, expire.',
    labelNames: ['certificate'] as const,
  };
  gauge(registry, expiry, () =>
    (['leaf', 'ca'] as const)
      .filter((certificate) => current[certificate])
      .map((certificate) => [{ certificate }, Date.parse(current[certificate]?.validTo ?? '') / 1000]),
  );
  const failures = new Counter({
    name: 'lease_handoff_certificate_reload_failures_total',
    help: 'Reads of the certificate files that gave no usable pair. The last good pair stays in use.',
    registers: [registry],
  });

  const reload = async (): Promise<void> => {
    const next = await readCertificate(tlsDir);
    if (next.pair.cert !== current.pair.cert) {
      use(next.pair);
      log.info({ expires: new Date(next.leaf.validTo) }, 'loaded a new certificate');
    }
    current = next;
  };
  const timer = setInterval(() => {
    reload().catch((error: unknown) => {
      failures.inc();
      log.warn({ cause: (error as Error).message }, 'kept the last good certificate');
    });
  }, reloadIntervalMs);
  return () => clearInterval(timer);
}
