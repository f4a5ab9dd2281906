/** Whether each target enrols some pod. One that does not is no fault of the install, so it is a warning. */
import type { Config } from '../../../model/config/schema.ts';
import { idleTargets } from '../../../model/enrolment/idle-targets.ts';
import { watches } from '../../../model/enrolment/namespaces.ts';
import { formatSelector } from '../../../model/enrolment/selector.ts';
import { namedNamespace, nameOfTarget, resolveTargets } from '../../../model/enrolment/target.ts';
import { type Api, METADATA_ONLY } from '../../../cluster/client/api.ts';
import { hasStatus, unless } from '../../../cluster/client/errors.ts';
import { NAMESPACES, pathOf, PODS } from '../../../cluster/client/paths.ts';
import type { PodTemplate, Stored } from '../../../model/kubernetes.ts';
import { explain, type Finding } from '../../../model/reasons/index.ts';
import { count } from '../../text.ts';
import { ok, type Verdict, warning } from '../runner.ts';
import { type Context, installOf } from './context.ts';

const NEEDS_RIGHTS = { remedy: 'Run check as a user who may list namespaces, and the pods in them.' };

export async function checkTargets(context: Context): Promise<Verdict> {
  const { api } = context;
  const { config, namespace } = installOf(context);
  if (config.targets.length === 0) return ok('the settings have no target');

  const listed = await unless([403], api.list<Stored>(pathOf(NAMESPACES), { headers: METADATA_ONLY }));
  const labels = listed && new Map(listed.map(({ metadata }) => [metadata.name, metadata.labels]));
  let pods: PodTemplate[];
  try {
    pods = await selectedPods(api, config);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return warning(`not tested: ${error.message}`, NEEDS_RIGHTS);
  }
  const idle = idleTargets(resolveTargets(config.targets, namespace, labels), {
    namespaces: labels && [...labels.keys()].filter((name) => watches(config, name)),
    pods,
    preStop: config.preStop.enabled,
  });
  const untested = config.targets.flatMap((target, index) =>
    target.namespaceSelector && !labels ? nameOfTarget(target, index) : [],
  );
  const problems = [
    ...sentencesOf(idle),
    ...(untested.length > 0 ? [`not tested, as you may not list namespaces: ${untested.join(', ')}`] : []),
  ];
  return problems.length > 0
    ? warning(problems.join('. '), idle.length > 0 ? {} : NEEDS_RIGHTS)
    : ok(`${count(config.targets.length, 'target')}, and each enrols a pod`);
}

/** Makes one sentence for each reason, which names all the targets that it concerns. */
function sentencesOf(findings: Finding[]): string[] {
  return [...new Set(findings.map(({ reason }) => reason))].map((reason) => {
    const details = findings.filter((finding) => finding.reason === reason).map(({ detail }) => detail);
    return explain({ reason, detail: details.join('; ') });
  });
}

/** Only their metadata, which is all that a target reads. */
async function selectedPods(api: Api, { targets, namespaces }: Config): Promise<PodTemplate[]> {
  const everywhere = namespaces.length > 0 ? namespaces : [undefined];
  const lists: PodTemplate[][] = [];
  for (const target of targets) {
    const named = namedNamespace(target);
    const options = { query: { labelSelector: formatSelector(target.selector) }, headers: METADATA_ONLY };
    const scopes = named === undefined ? everywhere : [named];
    const found = scopes.map((namespace) => api.list<PodTemplate>(pathOf(PODS, { namespace }), options));
    lists.push(...(await Promise.all(found)));
  }
  return lists.flat();
}
