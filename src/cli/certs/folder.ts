import { createPrivateKey, X509Certificate } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createCa, issueLeaf, type KeyPair } from './issue.ts';
import { parseCertificates } from '../../webhook/pem.ts';

export interface CertsOptions {
  namespace: string;
  out: string;
  days: number;
  caDays: number;
}

export interface CertsResult {
  caIsNew: boolean;
  caExpires: Date;
  leafExpires: Date;
}

/** Writes a new leaf into the folder, from the CA that is there or else from a new one. */
export function writeCertificates({ namespace, out, days, caDays }: CertsOptions): CertsResult {
  const caIsNew = !existsSync(join(out, 'ca.crt')) && !existsSync(join(out, 'ca.key'));
  const ca = caIsNew ? createCa(caDays) : readCa(out);
  const leaf = issueLeaf(ca, namespace, days);

  mkdirSync(out, { recursive: true, mode: 0o700 });
  if (caIsNew) {
    // `wx` never overwrites: a cluster may trust a CA that is there.
    writeFileSync(join(out, 'ca.key'), ca.key, { flag: 'wx', mode: 0o600 });
    writeFileSync(join(out, 'ca.crt'), ca.cert, { flag: 'wx' });
  }
  replaceFile(join(out, 'tls.key'), leaf.key, 0o600);
  replaceFile(join(out, 'tls.crt'), leaf.cert, 0o644);
  return { caIsNew, caExpires: expiry(ca), leafExpires: expiry(leaf) };
}

function readCa(folder: string): KeyPair {
  try {
    const key = createPrivateKey(readFileSync(join(folder, 'ca.key'), 'utf8'));
    if (key.asymmetricKeyType !== 'rsa') throw new Error('ca.key is not an RSA key');
    // During a rotation ca.crt may be a bundle. The key says which of them signs.
    const bundle = parseCertificates(readFileSync(join(folder, 'ca.crt'), 'utf8'));
    const certificate = bundle.find((candidate) => candidate.ca && candidate.checkPrivateKey(key));
    if (!certificate) throw new Error('ca.crt holds no CA certificate for ca.key');
    const ca = { cert: certificate.toString(), key: key.export({ type: 'pkcs8', format: 'pem' }).toString() };
    if (expiry(ca) <= new Date()) throw new Error(`it expired at ${expiry(ca).toISOString()}`);
    return ca;
  } catch (cause) {
    const remedy = 'To make a new CA, give --out an empty folder';
    throw new Error(`cannot use the CA in ${folder}: ${(cause as Error).message}. ${remedy}`, { cause });
  }
}

/** Writing in place would keep the old file's mode, and could leave half a key. */
function replaceFile(path: string, text: string, mode: number): void {
  const temporary = `${path}.${process.pid}`;
  writeFileSync(temporary, text, { flag: 'wx', mode });
  renameSync(temporary, path);
}

function expiry({ cert }: KeyPair): Date {
  return new Date(new X509Certificate(cert).validTo);
}
