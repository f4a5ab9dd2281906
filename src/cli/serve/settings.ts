import { readFileSync } from 'node:fs';
import { parseConfig } from '../../model/config/parse.ts';
import { type Config, servesAdmission } from '../../model/config/schema.ts';

export interface ServeOptions {
  config?: string;
  installNamespace?: string;
  configMap?: string;
  tlsDir?: string;
  port: number;
  healthPort: number;
  logLevel: string;
  shutdownDelay: number;
  kubeconfig?: string;
  context?: string;
}

/** Checks the file and the flags together, and throws one error that names all that is wrong. */
export function readSettings(options: ServeOptions): Config {
  const config = readConfig(options.config);
  const problems = [];
  if (config.preStop.enabled && !config.shim.image) {
    problems.push('shim.image must be set in the --config file, unless preStop.enabled is false');
  }
  if (servesAdmission(config) && !options.tlsDir) {
    problems.push('--tls-dir is needed, unless preStop.enabled is false and no target is static');
  }
  if (servesAdmission(config) && options.port === options.healthPort) {
    problems.push('--port and --health-port must differ');
  }
  if (options.configMap !== undefined && !options.installNamespace) {
    problems.push('--config-map needs --install-namespace');
  }
  // It ends up in a field selector.
  if (options.configMap !== undefined && !/^[a-z0-9][a-z0-9.-]*$/.test(options.configMap)) {
    problems.push('--config-map must be the name of a ConfigMap');
  }
  if (problems.length > 0) throw new Error(problems.join('\n'));
  return config;
}

function readConfig(file: string | undefined): Config {
  try {
    return parseConfig(file ? readFileSync(file, 'utf8') : '');
  } catch (cause) {
    throw new Error(`cannot use --config ${file ?? ''}:\n${(cause as Error).message}`, { cause });
  }
}
