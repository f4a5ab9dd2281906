import { once } from 'node:events';
import { createServer } from 'node:http';
import { pino } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { servesAdmission } from '../../model/config/schema.ts';
import { Controller } from '../../controller/controller.ts';
import { connect } from '../../cluster/client/connect.ts';
import { createHealthApp } from '../../controller/health.ts';
import { VERSION } from '../../version.ts';
import { LimitRanges } from '../../inject/limit-ranges.ts';
import { startWebhook } from '../../webhook/server.ts';
import { readSettings, type ServeOptions } from './settings.ts';

/** Runs until SIGTERM or SIGINT. */
export async function serve(options: ServeOptions): Promise<void> {
  const config = readSettings(options);
  const api = connect(options);
  const log = pino({
    level: options.logLevel,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const registry = createRegistry();
  const controller = new Controller({
    api,
    config,
    log,
    registry,
    installNamespace: options.installNamespace,
    configMap: options.configMap,
  });
  const signalled = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);

  const webhook = servesAdmission(config)
    ? await startWebhook({
        port: options.port,
        tlsDir: options.tlsDir ?? '',
        shim: { ...config.shim, image: config.shim.image ?? '' },
        limitRanges: config.preStop.enabled ? new LimitRanges(api, config.namespaces, log) : undefined,
        stepDowns: controller.stepDowns,
        followsSilentLeader: (pod, namespace) => controller.silences.followsSilentLeader(pod, namespace),
        targetsFor: (namespace) => controller.targets.forNewPod(namespace),
        log,
        registry,
        onPodDelete: (pod, username) => controller.onPodDelete(pod, username),
        leases: controller,
      })
    : undefined;
  let draining = false;
  const isReady = (): boolean => controller.ready && !draining;
  const health = createServer(createHealthApp(registry, isReady, () => controller.apiServers()));
  try {
    await once(health.listen(options.healthPort), 'listening');
    void controller.start().then(() => log.info({ version: VERSION }, 'ready'));
    await signalled;
    draining = true;
    log.info('stopping');
  } finally {
    // The controller works on meanwhile, since the pods of a drained node stop together with this one.
    await controller.finishRemoval(webhook?.drain(draining ? options.shutdownDelay * 1000 : 0));
    controller.stop();
    health.close().closeAllConnections();
    api.close();
  }
}

function createRegistry(): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  return registry;
}
