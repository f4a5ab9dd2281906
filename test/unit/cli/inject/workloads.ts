/** Real controllers' manifests. They are other people's files, and may be absent. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const FOLDER = join(import.meta.dirname, '../../../../../shared/workloads');

export const skip = !existsSync(FOLDER) && 'the real workloads are not there';

export const workloadFiles = (skip ? [] : readdirSync(FOLDER))
  .filter((file) => file.endsWith('.yaml'))
  .map((file) => ({ name: file.replace('.yaml', ''), text: readFileSync(join(FOLDER, file), 'utf8') }));
