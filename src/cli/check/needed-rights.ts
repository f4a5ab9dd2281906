/** The table of roles, as the questions that `check` asks the API server. The chart's rbac.yaml reads it the same way. */
import type { Action } from '../../cluster/client/access.ts';
import { groupOf } from '../../cluster/client/paths.ts';
import {
  type Feature,
  INSTALL_ROLES,
  type Place,
  type Role,
  type Rule,
  WAKE_VERBS,
} from '../../model/config/roles.ts';
import { hasFence } from '../../model/config/schema.ts';
import { watches } from '../../model/enrolment/namespaces.ts';
import { NODE_LEASE_NAMESPACE } from '../../model/locks/read.ts';
import type { Install } from '../cluster.ts';

export interface Right {
  action: Action & { subresource?: string };
  /** What is lost without it, if no handover depends on it. */
  loss?: string;
}

/** What the chart grants the subject under the install's settings. */
export function neededRights(install: Install, subject: Role['subject']): Right[] {
  const isOn = ({ when }: Role | Rule): boolean => when === undefined || hasFeature(install, when);
  const ofRoles = INSTALL_ROLES.filter((role) => role.subject === subject && isOn(role)).flatMap((role) =>
    role.rules.filter(isOn).flatMap((rule) => {
      const namespaces = namespacesOf(install, rule.usedIn ?? role.place);
      return namespaces.flatMap((namespace) => rightsOf(install, rule, namespace));
    }),
  );
  const ofWakeRules = (subject === 'controller' ? install.config.wake : []).flatMap((wake) => {
    const rule = { group: groupOf(wake), resources: [wake.resource], verbs: WAKE_VERBS };
    return rightsOf(install, rule, wake.namespace);
  });
  // Several roles may grant one right.
  return [...new Map([...ofRoles, ...ofWakeRules].map((right) => [JSON.stringify(right), right])).values()];
}

function hasFeature({ config }: Install, feature: Feature): boolean {
  return {
    preStop: config.preStop.enabled,
    fence: hasFence(config),
    replacePods: config.preStop.enabled && config.replacePods,
    namespaceSelector: config.targets.some(({ namespaceSelector }) => namespaceSelector),
  }[feature];
}

/** `undefined` stands for all. */
function namespacesOf({ namespace, config }: Install, place: Place | undefined): (string | undefined)[] {
  if (place === undefined || place === 'default') return [place];
  if (place === 'install') return [namespace];
  if (place === 'heartbeats') return watches(config, NODE_LEASE_NAMESPACE) ? [] : [NODE_LEASE_NAMESPACE];
  return place === 'namespaces' && config.namespaces.length === 0 ? [undefined] : config[place];
}

function rightsOf(install: Install, rule: Rule, namespace: string | undefined): Right[] {
  const { group, verbs, loss } = rule;
  const names = Array.isArray(rule.names) ? rule.names : namespacesOf(install, rule.names);
  return rule.resources.flatMap((path) => {
    const [resource = '', ...below] = path.split('/');
    const subresource = below.join('/') || undefined;
    return names.flatMap((name) =>
      verbs.map((verb) => ({ action: { verb, group, resource, subresource, namespace, name }, loss })),
    );
  });
}
