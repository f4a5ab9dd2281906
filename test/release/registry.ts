/** Debian's registry, on the lab's own network. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLUSTER_SCRIPT, exec, until } from '../lab/index.ts';
import { debianProgram } from './debian-program.ts';
import { portOf, relayIntoLab } from './relay.ts';

export interface Registry {
  /** On loopback, where containerd needs no TLS. It is the same in the lab and on the host. */
  host: string;
  /** The text of a Docker config file that logs in to it. */
  dockerConfig: string;
  repositories: () => Promise<string[]>;
  stop: () => void;
}

/** The registry takes only bcrypt, which Debian's Perl has. */
const bcrypt = (password: string): Promise<string> =>
  exec('perl', ['-e', 'print crypt($ARGV[0], q($2b$04$) . q(.) x 22)', password]);

export async function startRegistry(folder: string, { login = false } = {}): Promise<Registry> {
  const program = await debianProgram('docker-registry', 'docker-registry');
  const relay = await relayIntoLab();
  const host = `127.0.0.1:${portOf(relay)}`;
  const password = randomUUID();
  const config = {
    version: '0.1',
    http: { addr: host },
    storage: { filesystem: { rootdirectory: folder } },
    ...(login && { auth: { htpasswd: { realm: 'lab', path: join(folder, 'htpasswd') } } }),
  };
  mkdirSync(folder);
  writeFileSync(join(folder, 'htpasswd'), `lab:${await bcrypt(password)}\n`);
  writeFileSync(join(folder, 'config.yml'), JSON.stringify(config));
  const server = spawn(CLUSTER_SCRIPT, ['run', program, 'serve', join(folder, 'config.yml')], {
    stdio: 'ignore',
  });
  const stop = (): void => {
    server.kill();
    relay.close();
  };
  process.on('exit', stop);

  const auth = btoa(`lab:${password}`);
  const repositories = async (): Promise<string[]> => {
    const headers = { authorization: `Basic ${auth}`, connection: 'close' };
    const response = await fetch(`http://${host}/v2/_catalog`, { headers });
    if (!response.ok) throw new Error(`The registry answered ${response.status}`);
    return ((await response.json()) as { repositories: string[] }).repositories;
  };
  await until('the registry to answer', repositories);
  return { host, dockerConfig: JSON.stringify({ auths: { [host]: { auth } } }), repositories, stop };
}
