/** Reads `targets` from the install's ConfigMap whenever that changes. The mounted file lags by a minute or so. */
import type { Logger } from 'pino';
import { parseConfig } from '../../model/config/parse.ts';
import type { Target } from '../../model/enrolment/target.ts';
import type { Namespaced, StringMap } from '../../model/kubernetes.ts';
import { explain } from '../../model/reasons/index.ts';
import type { Api } from '../client/api.ts';
import { CONFIG_MAPS } from '../client/paths.ts';
import { Reflector } from '../client/reflector.ts';
import { createEvent } from '../events.ts';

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

  #read({ metadata, data }: ConfigMap): void {
    let targets;
    try {
      const text = data?.[KEY];
      if (!text?.trim()) throw new Error(`it has no ${KEY}`);
      targets = parseConfig(text).targets;
    } catch (error) {
      this.#reportInvalid(metadata, error as Error);
    }
    this.#isValid = targets !== undefined;
    if (targets) this.#onTargets(targets);
  }

  #reportInvalid(metadata: ConfigMap['metadata'], error: Error): void {
    const detail = error.message.replaceAll('\n', '; ').slice(0, MAX_DETAIL_LENGTH);
    const event = {
      type: 'Warning',
      reason: 'ConfigInvalid',
      message: explain({ reason: 'config-invalid', detail }),
    };
    this.#log.error({ reason: 'config-invalid' }, event.message);
    const subject = { ...metadata, apiVersion: 'v1', kind: 'ConfigMap' };
    // The Event is named after the ConfigMap's version, so that two replicas create only one.
    void createEvent(
      { api: this.#api, log: this.#log },
      subject,
      `config-${metadata.resourceVersion}`,
      event,
    );
  }
}
