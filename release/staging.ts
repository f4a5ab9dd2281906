/** A registry in memory, on loopback. crane builds images only in a registry, and the real one gets nothing unfinished. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

export interface Staging extends Disposable {
  repository: string;
}

/** Any user of this machine can move a tag there, so name its images by digest alone. */
export async function startStaging(): Promise<Staging> {
  const server = spawn('crane', ['registry', 'serve', '--address=127.0.0.1:0'], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  await once(server, 'spawn');
  const log = createInterface(server.stderr);
  const port = await new Promise<string>((resolve, reject) => {
    let last = '';
    log.on('line', (line) => {
      last = line;
      const [, number] = /serving on port (\d+)/.exec(line) ?? [];
      if (number) resolve(number);
    });
    log.on('close', () => reject(new Error(`crane's registry did not start: ${last}`)));
  });
  return { repository: `127.0.0.1:${port}/staging`, [Symbol.dispose]: () => void server.kill() };
}
