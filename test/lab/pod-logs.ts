/** Containers' output, read from the node's files. They are held open, so a log outlives its pod. */
import { closeSync, fstatSync, globSync, openSync, readSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { labPath, type Json } from './settings.ts';

export interface LogLine {
  /** When the container runtime received the line, in milliseconds since the epoch. */
  at: number;
  pod: string;
  uid: string;
  container: string;
  /** 0 for the container's first run, 1 after its first restart. */
  run: number;
  text: string;
  /** The line's fields if it is a JSON object, else none. */
  fields: Json;
}

type Source = Pick<LogLine, 'pod' | 'uid' | 'container' | 'run'>;

interface LogFile extends Source {
  descriptor: number;
  offset: number;
  lines: LogLine[];
}

/** The kubelet knows a static pod by its hash, not by the UID of its mirror. */
const kubeletUid = (pod: Json): string =>
  pod.metadata.annotations?.['kubernetes.io/config.hash'] ?? pod.metadata.uid;

export class PodLogs {
  readonly #files = new Map<string, LogFile>();

  /** Opens the logs that the pod has so far. Call it again whenever its status changes. */
  follow(pod: Json): void {
    const { namespace, name, uid } = pod.metadata;
    for (const file of globSync(labPath('log/pods*', `${namespace}_${name}_${kubeletUid(pod)}`, '*/*.log'))) {
      const key = `${uid} ${file}`;
      if (this.#files.has(key)) continue;
      const source = { pod: name, uid, container: basename(dirname(file)), run: parseInt(basename(file)) };
      try {
        this.#files.set(key, { ...source, descriptor: openSync(file, 'r'), offset: 0, lines: [] });
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      }
    }
  }

  /** The lines of one pod, or of all, oldest first. */
  lines(pod?: Json): LogLine[] {
    const files = [...this.#files.values()].filter((file) => !pod || file.uid === pod.metadata.uid);
    return files.flatMap(readOn).sort((a, b) => a.at - b.at);
  }

  /** What was read stays available. */
  close(): void {
    for (const file of this.#files.values()) {
      if (file.descriptor < 0) continue;
      readOn(file);
      closeSync(file.descriptor);
      file.descriptor = -1;
    }
  }
}

function readOn(file: LogFile): LogLine[] {
  if (file.descriptor < 0) return file.lines;
  const bytes = Buffer.alloc(fstatSync(file.descriptor).size - file.offset);
  readSync(file.descriptor, bytes, { position: file.offset });
  const whole = bytes.subarray(0, bytes.lastIndexOf('\n') + 1);
  file.offset += whole.length;
  for (const line of whole.toString().split('\n').slice(0, -1)) file.lines.push(parse(line, file));
  return file.lines;
}

/** The runtime writes `<time> <stream> <F or P> <text>`. */
function parse(line: string, { pod, uid, container, run }: Source): LogLine {
  const [time = '', , , ...words] = line.split(' ');
  const text = words.join(' ');
  let fields = {};
  try {
    if (text.startsWith('{')) fields = JSON.parse(text);
  } catch {
    // Plain text that only looks like JSON.
  }
  return { at: Date.parse(time), pod, uid, container, run, text, fields };
}
