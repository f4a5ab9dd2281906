/** `status -o values`: a values file for the chart, with the advice as targets. */
import { stringify } from 'yaml';
import { groupBy } from '../../../model/group-by.ts';
import { ANNOTATED_KINDS } from '../../../model/locks/lock.ts';
import { PRODUCT } from '../../../model/names.ts';
import { paragraph, printable, some } from '../../text.ts';
import { mergeTargets } from '../rules/targets.ts';
import { workloadKey } from '../rules/workloads.ts';
import { titleOf } from '../commands.ts';
import type { Report } from '../report.ts';
import { CONTAINER_CONDITION, GUESS, sentence, WAIT_COST } from './wording.ts';

const WIDTH = 110;

export function renderValues(report: Report): string {
  const { install, notes } = report;
  if (install.state === 'unknown') {
    throw new Error(
      `the installed targets cannot be read, and a list without them would remove them. ${notes[0] ?? ''}`,
    );
  }
  const header = [...introduction(report), ...terms(report), ...leftOut(report), ...notes]
    .flatMap((text) => [...comment(text), '#'])
    .concat(howToApply(report));
  const list = targetLines(report).map((line) => `  ${line}`);
  const lists = lockLists(report);
  return [...header, ...lists, ...(list.length > 0 ? ['targets:', ...list] : ['targets: []'])].join('\n');
}

const UNLISTED = [
  { code: 'configmaps-not-watched', key: ANNOTATED_KINDS.ConfigMap, objects: 'ConfigMap' },
  { code: 'endpoints-not-watched', key: ANNOTATED_KINDS.Endpoints, objects: 'Endpoints object' },
] as const;

/** The lists that must grow for the locks of enrolled and advised workloads. Helm replaces these as a whole too. */
function lockLists({ install, locks, targetSuggestions }: Report): string[] {
  const advised = new Set(targetSuggestions.map(({ workload }) => workloadKey(workload)));
  const wanted = locks
    .filter(({ mode, workload }) => mode !== null || (workload && advised.has(workloadKey(workload))))
    .filter(({ reasons }) => reasons.every(({ code }) => code !== 'namespace-not-watched'));
  return UNLISTED.flatMap(({ code, key, objects }) => {
    const added = wanted.filter(({ reasons }) => reasons.some((reason) => reason.code === code));
    if (added.length === 0) return [];
    const namespaces = new Set([...install[key], ...added.map(({ namespace }) => namespace)]);
    const names = some(
      added.map((lock) => `${lock.namespace}/${lock.name}`),
      10,
    );
    return [
      ...comment(
        `To free all of ${names}. It lets ${PRODUCT} read and patch every ${objects} in these namespaces.`,
      ),
      `${key}: ${JSON.stringify([...namespaces])}`,
    ];
  });
}

/** Text from the cluster is made printable, so it cannot end its line and become a value. */
function comment(text: string): string[] {
  return paragraph('', text, WIDTH).map((line) => `# ${line}`);
}

function introduction({ install, targetSuggestions }: Report): string[] {
  return [
    `The targets that ${PRODUCT} status advises. ${targetSuggestions.length > 0 ? '' : 'It advises no change to them. '}` +
      `Helm replaces a list as a whole, so those that are installed (${install.targets.length}) are here too.`,
  ];
}

function terms({ targetSuggestions }: Report): string[] {
  const targets = targetSuggestions.map(({ target }) => target);
  return [
    targets.some(({ election, wait }) => election === 'enabled' || wait) &&
      `${WAIT_COST} That holds from a workload's next rollout on, which this does not start. Until then, its lock is freed after exit.`,
    targets.some(({ locks, container }) => locks ?? container) && CONTAINER_CONDITION,
  ].filter((text) => text !== false);
}

function leftOut({ untargeted, locks }: Report): string[] {
  // A workload whose leader is gone can be advised on only once a new pod leads.
  const between = locks.flatMap(({ workload, pod, reasons }) =>
    workload && !pod ? reasons.map((reason) => ({ workload, ...reason })) : [],
  );
  return [...groupBy([...untargeted, ...between], (each) => [sentence(each)])].map(([text, same]) => {
    const titles = same.map(({ workload }) => titleOf(workload));
    return `Left out: ${some(titles, 10)}. ${text}`;
  });
}

function howToApply({ install, helmCommand }: Report): string[] {
  if (install.state === 'absent') {
    return comment(
      `${PRODUCT} is not installed. Save this as targets.yaml, and add -f targets.yaml to npm run deploy or helm install.`,
    );
  }
  if (helmCommand === null) {
    return comment('No Helm release owns the install. Put this list in the values that it is rendered from.');
  }
  return [
    ...comment(
      'Save this as targets.yaml, set CHART to the chart that you installed, and run the command below. For a chart in a registry, add --version with the installed version, or Helm takes the newest. --reset-then-reuse-values keeps your other values. If you keep those in a file, put this list there too, or the next upgrade from that file undoes it.',
    ),
    `#   ${printable(helmCommand)}`,
    ...comment('If you installed with npm run deploy, run that again with -f targets.yaml instead.'),
  ];
}

function targetLines({ install, targetSuggestions, locks, warnings }: Report): string[] {
  const guesses = locks.flatMap(({ workload, pod }) =>
    workload && pod?.guessed ? { workload, text: GUESS } : [],
  );
  const all = [...guesses, ...warnings.map((each) => ({ workload: each.workload, text: sentence(each) }))];
  const cautions = groupBy(all, ({ workload }) => [workloadKey(workload)]);
  return mergeTargets(install.targets, targetSuggestions).flatMap(({ target, advice }) => {
    const remarks = advice.flatMap(({ workload }) => [
      titleOf(workload),
      ...new Set(cautions.get(workloadKey(workload))?.map(({ text }) => text)),
    ]);
    // Helm reads YAML 1.1, in which a label's value such as `on` or `y` needs quotes.
    const yaml = stringify([target], { lineWidth: 0, version: '1.1', aliasDuplicateObjects: false });
    return [
      ...(advice.length > 0 ? remarks : ['Installed already.']).flatMap(comment),
      ...yaml.trimEnd().split('\n'),
    ];
  });
}
