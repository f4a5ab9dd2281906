/** Signatures and attestations. */
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Option } from 'commander';
import { run } from './run.ts';

export type Signer = { kind: 'key'; key: string } | { kind: 'keyless' };

export const keyOption = (): Option =>
  new Option('--key <file or URI>', "cosign's private key, or its KMS URI (default: $COSIGN_KEY)");

/** `folder` is where a relative path starts. */
export function chooseSigner(
  flags: { key?: string; keyless?: boolean },
  env: NodeJS.ProcessEnv,
  folder: string,
): Signer {
  const key = flags.key ?? env.COSIGN_KEY;
  if (flags.keyless && key) throw new Error('--keyless cannot go with --key or COSIGN_KEY.');
  if (flags.keyless) return { kind: 'keyless' };
  // Keyless is not the default, because it writes the signer's identity to a public log for good.
  if (!key) throw new Error('Say how to sign: with --key or COSIGN_KEY, or with --keyless.');
  if (/^(\w+:\/\/|pkcs11:)/.test(key)) return { kind: 'key', key };

  const file = resolve(folder, key);
  if (!existsSync(file)) throw new Error(`There is no key at ${file}.`);
  if (env.COSIGN_PASSWORD === undefined)
    throw new Error("Set COSIGN_PASSWORD to the key's password, which may be empty.");
  return { kind: 'key', key: file };
}

/** A wrong password should not cost a whole build. */
export async function tryKey(signer: Signer): Promise<void> {
  if (signer.kind === 'key') await run('cosign', ['public-key', `--key=${signer.key}`]);
}

/** With a key, cosign uses none of Sigstore's services, so a private release stays private. */
async function cosign(signer: Signer, args: string[]): Promise<void> {
  const flags =
    signer.kind === 'key' ? [`--key=${signer.key}`, '--use-signing-config=false', '--tlog-upload=false'] : [];
  await run('cosign', [...args, '--yes', ...flags]);
}

/** Signs what is in the registry under that digest and, if it is an index, each platform's image. */
export const sign = (signer: Signer, reference: string): Promise<void> =>
  cosign(signer, ['sign', '--recursive', reference]);

export const attestSbom = (signer: Signer, reference: string, sbom: string): Promise<void> =>
  cosign(signer, ['attest', '--type=cyclonedx', `--predicate=${sbom}`, reference]);

/** Writes FILE.sigstore.json. */
export const signFile = (signer: Signer, file: string): Promise<void> =>
  cosign(signer, ['sign-blob', `--bundle=${file}.sigstore.json`, file]);
