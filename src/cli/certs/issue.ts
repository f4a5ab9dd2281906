import { generateKeyPairSync, randomBytes, sign as signBytes, X509Certificate } from 'node:crypto';
import forge from 'node-forge';
import { PRODUCT } from '../../model/names.ts';

const { asn1, pki } = forge;
type Asn1 = forge.asn1.Asn1;

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

const SHA256_WITH_RSA = '1.2.840.113549.1.1.11';

/** Places in the signed part of a certificate (RFC 5280, 4.1). */
const [ISSUER_FIELD, SUBJECT_FIELD] = [3, 5];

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
  const issuer = new X509Certificate(ca.cert);
  const { certificate, key } = draft(days, now);
  const { validity } = certificate;
  if (validity.notAfter > new Date(issuer.validTo)) validity.notAfter = new Date(issuer.validTo);
  // Not the DNS name, which with a long namespace passes the 64 characters that a common name may have.
  certificate.setSubject([{ name: 'commonName', value: PRODUCT }]);
  certificate.setExtensions([
    { name: 'basicConstraints', critical: true, cA: false },
    { name: 'keyUsage', critical: true, digitalSignature: true, keyEncipherment: true },
    { name: 'extKeyUsage', serverAuth: true },
    { name: 'subjectAltName', altNames: [{ type: 2, value: serviceName(namespace) }] },
  ]);
  return { cert: sign(certificate, ca.key, subjectOf(issuer)), key };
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

/**
 * A verifier compares the issuer's name byte for byte. node-forge would encode it anew, and change any that is
 * not ASCII or has two values in one part. So `issuer` goes in as it is, and the result is signed here.
 */
function sign(certificate: forge.pki.Certificate, key: string, issuer?: Asn1): string {
  certificate.signatureOid = certificate.siginfo.algorithmOid = SHA256_WITH_RSA;
  certificate.signature = '';
  const whole = pki.certificateToAsn1(certificate);
  const [body, , signature] = whole.value as [Asn1, Asn1, Asn1];
  if (issuer) (body.value as Asn1[])[ISSUER_FIELD] = issuer;
  // A bit string begins with the number of its unused bits.
  signature.value = `\0${signBytes('sha256', derOf(body), key).toString('binary')}`;
  return new X509Certificate(derOf(whole)).toString();
}

/** It must be of version 3, as every certificate is that says it is a CA. */
function subjectOf({ raw }: X509Certificate): Asn1 | undefined {
  const [body] = asn1.fromDer(raw.toString('binary')).value as [Asn1];
  return (body.value as Asn1[])[SUBJECT_FIELD];
}

function derOf(value: Asn1): Buffer {
  return Buffer.from(asn1.toDer(value).getBytes(), 'binary');
}
