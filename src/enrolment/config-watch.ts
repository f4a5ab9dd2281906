/** Reads `targets` from the install's ConfigMap whenever that changes. The mounted file lags by a minute or so. */
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { parseConfig } from '../config/parse.ts';
import type { Target } from './rules/target.ts';
import { PRODUCT } from '../objects/names.ts';
import type { Namespaced, StringMap } from '../objects/kubernetes.ts';
import { explain } from '../objects/reasons/index.ts';
import type { Api } from '../kube/api.ts';
import { unless } from '../kube/errors.ts';
import { CONFIG_MAPS, EVENTS, pathOf } from '../kube/paths.ts';
import { Reflector } from '../kube/reflector.ts';

export interface ConfigMapName {
  namespace: string;
  name: string;
}

type ConfigMap = Namespaced & { data?: StringMap };

const KEY = 'config.yaml';
const MAX_DETAIL_LENGTH = 800;

export class ConfigWatch {
  readonly reflector: Reflector<ConfigMap, ConfigMap>;
  readonly #api: Api;
  readonly #log: Logger;
  readonly #onTargets: (targets: Target[]) => void;
  #isValid = false;

  constructor(
    api: Api,
    { namespace, name }: ConfigMapName,
    log: Logger,
    onTargets: (targets: Target[]) => void,
  ) {
    this.#api = api;
    this.#log = log;
    this.#onTargets = onTargets;
    this.reflector = new Reflector<ConfigMap, ConfigMap>(
      api,
      {
        resource: CONFIG_MAPS,
        namespace,
        selectors: { fieldSelector: `metadata.name=${name}` },
        ifForbidden: 'a change of targets needs a restart until the ConfigMap may be watched',
        project: (configMap) => configMap,
        onChange: (before, after) => {
          if (!after) this.#isValid = false;
          else if (!before || before.data?.[KEY] !== after.data?.[KEY]) this.#read(after);
        },
      },
      log,
    );
  }

  /** Whether the targets in force are those of the ConfigMap. */
  get isFollowed(): boolean {
    return this.#isValid && !this.reflector.setAside;
  }

  #read(configMap: ConfigMap): void {
    const result = readTargets(configMap);
    this.#isValid = !(result instanceof Error);
    if (!(result instanceof Error)) {
      this.#onTargets(result);
      return;
    }
    const detail = result.message.replaceAll('\n', '; ').slice(0, MAX_DETAIL_LENGTH);
    const message = explain({ reason: 'config-invalid', detail });
    this.#log.error({ reason: 'config-invalid' }, message);
    this.#createEvent(configMap, message).catch((error: unknown) =>
      this.#log.warn({ cause: (error as Error).message }, 'could not create an Event'),
    );
  }

  /** Its name follows from the ConfigMap's version, so both replicas together make one. */
  #createEvent({ metadata }: ConfigMap, message: string): Promise<unknown> {
    const { namespace, name, uid, resourceVersion } = metadata;
    const now = new Date().toISOString();
    const event = {
      metadata: { name: `${PRODUCT}.config-${resourceVersion}` },
      involvedObject: { apiVersion: 'v1', kind: 'ConfigMap', namespace, name, uid },
      type: 'Warning',
      reason: 'ConfigInvalid',
      message,
      source: { component: PRODUCT },
      reportingComponent: PRODUCT,
      reportingInstance: hostname(),
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    return unless([409], this.#api.create(pathOf(EVENTS, { namespace }), event));
  }
}

function readTargets({ data }: ConfigMap): Target[] | Error {
  const text = data?.[KEY];
  try {
    return text?.trim() ? parseConfig(text).targets : new Error(`it has no ${KEY}`);
  } catch (error) {
    return error as Error;
  }
}
