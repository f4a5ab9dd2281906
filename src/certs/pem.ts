import { X509Certificate } from 'node:crypto';

/** Every certificate of a chain or bundle. X509Certificate alone reads the first; node-forge reads no ECDSA. */
export function parseCertificates(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => new X509Certificate(block));
}
