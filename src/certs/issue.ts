import { generateKeyPairSync, randomBytes } from 'node:crypto';
import forge from 'node-forge';
import { PRODUCT } from '../core/names.ts';

const { pki } = forge;

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

const DAY_MS = 86_400_000;

/** An API server whose clock is behind must accept a new certificate too. */
const BACKDATE_MS = 3_600_000;

export function createCa(days: number, now = new Date()): KeyPair {
  const { certificate, key } = draft(days, now);
  // During a rotation two CAs share a bundle, where a name of their own tells them apart.
  const name = [{ name: 'commonName', value: `${PRODUCT}-ca-${certificate.serialNumber.slice(-8)}` }];
  certificate.setSubject(name);
  certificate.setIssuer(name);
  certificate.setExtensions([
    { name: 'basicConstraints', critical: true, cA: true, pathLenConstraint: 0 },
    { name: 'keyUsage', critical: true, keyCertSign: true, cRLSign: true },
    { name: 'subjectKeyIdentifier' },
  ]);
  return { cert: sign(certificate, key), key };
}

/** The webhook's certificate. It ends with its CA at the latest, so that its own date tells the truth. */
export function issueLeaf(ca: KeyPair, namespace: string, days: number, now = new Date()): KeyPair {
  const issuer = pki.certificateFromPem(ca.cert);
  const { certificate, key } = draft(days, now);
  const { validity } = certificate;
  if (validity.notAfter > issuer.validity.notAfter) validity.notAfter = issuer.validity.notAfter;
  // Not the DNS name, which with a long namespace passes the 64 characters that a common name may have.
  certificate.setSubject([{ name: 'commonName', value: PRODUCT }]);
  certificate.setIssuer(issuer.subject.attributes);
  certificate.setExtensions([
    { name: 'basicConstraints', critical: true, cA: false },
    { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames: [{ type: 2, value: serviceName(namespace) }] },
  ]);
  return { cert: sign(certificate, ca.key), key };
}

/** The name that the API server verifies. */
export function serviceName(namespace: string): string {
  return `${PRODUCT}.${namespace}.svc`;
}

function draft(days: number, now: Date): { certificate: forge.pki.Certificate; key: string } {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const certificate = pki.createCertificate();
  certificate.publicKey = pki.publicKeyFromPem(publicKey);
  // node-forge writes these bytes as they are, and Go refuses a serial that is negative or zero-padded.
  certificate.serialNumber = `01${randomBytes(16).toString('hex')}`;
  certificate.validity.notBefore = new Date(now.getTime() - BACKDATE_MS);
  certificate.validity.notAfter = new Date(now.getTime() + days * DAY_MS);
  return { certificate, key: privateKey };
}

function sign(certificate: forge.pki.Certificate, key: string): string {
  certificate.sign(pki.privateKeyFromPem(key), forge.md.sha256.create());
  return pki.certificateToPem(certificate).replaceAll('\r\n', '\n');
}
