import { generateKeyPairSync, sign } from 'node:crypto';
import forge from 'node-forge';
import type { KeyPair } from '../../../../src/cli/certs/issue.ts';

const { asn1 } = forge;

/** The same leaf for an ECDSA key. node-forge cannot issue one, so this swaps the key and signs again. */
export function ecdsaPair(ca: KeyPair, leaf: KeyPair): KeyPair {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const certificate = forge.pki.certificateToAsn1(forge.pki.certificateFromPem(leaf.cert));
  const [body, , signature] = certificate.value as [forge.asn1.Asn1, unknown, forge.asn1.Asn1];
  const PUBLIC_KEY_FIELD = 6;
  const spki = publicKey.export({ type: 'spki', format: 'der' }).toString('binary');
  (body.value as forge.asn1.Asn1[])[PUBLIC_KEY_FIELD] = asn1.fromDer(spki);
  const signed = sign('sha256', Buffer.from(asn1.toDer(body).getBytes(), 'binary'), ca.key);
  signature.value = `\0${signed.toString('binary')}`;
  return {
    cert: forge.pem.encode({ type: 'CERTIFICATE', body: asn1.toDer(certificate).getBytes() }),
    key: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}
