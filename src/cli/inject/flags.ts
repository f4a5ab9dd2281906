import { createReadStream } from 'node:fs';
import { Command, InvalidArgumentError, Option } from 'commander';
import { MODES } from '../../model/enrolment/settings.ts';
import type { ShimImage } from '../../inject/rules/delivery.ts';
import { DELIVERIES, PULL_POLICIES } from '../../model/config/shim.ts';
import { ELECTION_LABEL, WAIT_ANNOTATION } from '../../model/names.ts';
import { type Filter, parseFilters } from './filter.ts';
import { MAX_INPUT_MIB, readInput } from './input.ts';
import { ManifestError } from './problem.ts';
import { DEFAULT_IMAGE } from '../../version.ts';

interface InjectFlags {
  election?: string;
  only?: Filter[];
  image: string;
  delivery: ShimImage['delivery'];
  imagePullPolicy: string;
  imagePullSecret?: string[];
}

export function injectCommand(): Command {
  return new Command('inject')
    .summary('add the hook to a manifest, as the webhook would')
    .description(
      `Prints the manifest with the hook in every pod template that is labelled ${ELECTION_LABEL}: enabled or pre-stop, or after-exit with the annotation ${WAIT_ANNOTATION}. It needs no cluster.`,
    )
    .argument('<file>', `YAML or JSON of up to ${MAX_INPUT_MIB} MiB, or - for standard input`)
    .addOption(
      new Option('--election <mode>', 'first label every pod template that has no mode').choices(MODES),
    )
    .option(
      '--only <kind[/name]>',
      'limit --election to these workloads, such as deployment,statefulset/*-operator (repeatable)',
      (text, earlier: Filter[] | undefined) => [...(earlier ?? []), ...filters(text)],
    )
    .option('--image <reference>', 'the image that holds the shim', word, DEFAULT_IMAGE)
    .addOption(
      new Option('--image-pull-policy <policy>', 'when to pull that image')
        .choices(PULL_POLICIES)
        .default('IfNotPresent'),
    )
    .option(
      '--image-pull-secret <name>',
      "a pull secret for that image, in the pod's namespace (repeatable)",
      (name, earlier: string[] | undefined) => [...(earlier ?? []), word(name)],
    )
    .addOption(
      new Option(
        '--delivery <way>',
        'how the shim gets into the pod; image-volume needs Kubernetes 1.35 and containerd 2.1',
      )
        .choices(DELIVERIES)
        .default('init-container'),
    )
    .action(inject);
}

async function inject(file: string, flags: InjectFlags): Promise<void> {
  const { election, only } = flags;
  if (only && !election) throw new Error('--only chooses what --election labels, so it needs --election');
  const { injectManifest } = await import('./inject.ts');
  const { image, delivery, imagePullPolicy: pullPolicy, imagePullSecret: pullSecrets } = flags;
  const shim = { image, delivery, pullPolicy, pullSecrets };
  // Messages quote the file, whose control characters must not reach a terminal.
  const about = (message: string, line?: number): string =>
    `${file === '-' ? '<stdin>' : file}${line ? `:${line}` : ''}: ${message}`.replace(/\p{Cc}/gu, ' ');
  try {
    const input = await readInput(file === '-' ? process.stdin : createReadStream(file));
    const { text, warnings, labelled } = injectManifest(input, { shim, election, only });
    for (const { line, message } of warnings) console.error(about(`warning: ${message}`, line));
    if (labelled === 0) {
      const cause = election ? 'it has no pod template' : `no pod template has the label ${ELECTION_LABEL}`;
      console.error(about(`warning: nothing changed: ${cause}${election ? '' : '. --election sets it'}`));
    }
    await print(text);
  } catch (cause) {
    const line = cause instanceof ManifestError ? cause.line : undefined;
    throw new Error(about((cause as Error).message, line), { cause });
  }
}

/** A reader that has seen enough, as `head` does, is no error. A full disk is one. */
function print(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.on('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EPIPE' ? resolve() : reject(error),
    );
    process.stdout.write(text, (error) => error ?? resolve());
  });
}

function filters(text: string): Filter[] {
  try {
    return parseFilters(text);
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

function word(text: string): string {
  if (/^\S+$/.test(text)) return text;
  throw new InvalidArgumentError('It must not be empty or hold a space.');
}
