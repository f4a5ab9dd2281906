import { X509Certificate } from 'node:crypto';

/** The certificates of a chain or bundle. X509Certificate alone reads the first; node-forge reads no ECDSA. */
export function certificateBlocks(pem: string): string[] {
  return pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
}

/** Throws if one of them is damaged. */
export function parseCertificates(pem: string): X509Certificate[] {
  return certificateBlocks(pem).map((block) => new X509Certificate(block));
}
