import express, { type ErrorRequestHandler, type Express, type RequestHandler } from 'express';
import type { Logger } from 'pino';
import { Histogram, type Registry } from 'prom-client';
import type { ShimImage } from '../core/inject/delivery.ts';
import { explain } from '../core/reasons/index.ts';
import { jsonBody } from './body.ts';
import { mutate, observeDelete, type PodDeleteListener } from './handlers.ts';
import { handOver, type LeaseAdmission, stamp } from './leases.ts';
import { type AdmissionRequest, type Handler, readReview, writeReview } from './review.ts';

export interface AppOptions {
  shim: ShimImage;
  log: Logger;
  registry: Registry;
  onPodDelete: PodDeleteListener;
  /** Without it, the routes for Leases are not served. */
  leases?: LeaseAdmission;
}

interface Route {
  name: string;
  handler: Handler;
  /** What the caller is told if the handler throws. */
  failureWarnings: string[];
}

export function createApp({ shim, log, registry, onPodDelete, leases }: AppOptions): Express {
  const duration = new Histogram({
    name: 'lease_handoff_admission_duration_seconds',
    help: 'Time from the first byte of an admission review to its answer.',
    labelNames: ['route', 'result'],
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 25],
    registers: [registry],
  });
  const routes: Route[] = [
    { name: 'mutate', handler: mutate(shim), failureWarnings: [explain({ reason: 'injection-failed' })] },
    { name: 'observe-delete', handler: observeDelete(onPodDelete), failureWarnings: [] },
  ];
  if (leases) {
    routes.push({ name: 'stamp', handler: stamp(leases), failureWarnings: [] });
    routes.push({ name: 'hand-over', handler: handOver(leases), failureWarnings: [] });
  }
  const app = express().disable('x-powered-by').disable('etag');
  for (const route of routes) app.post(`/${route.name}`, serve(route, log, duration));
  return app.use(refuse(log));
}

function serve(route: Route, log: Logger, duration: Histogram): RequestHandler {
  const parse = jsonBody();
  return (request, response, next) => {
    const started = performance.now();
    parse(request, response, (error: unknown) => {
      const review = error ? undefined : readReview(request.body);
      const count = (result: string): void =>
        duration.observe({ route: route.name, result }, (performance.now() - started) / 1000);
      if (!review) {
        next(error ?? new Error('the body is not an admission.k8s.io/v1 AdmissionReview in JSON'));
        count('bad-request');
        return;
      }
      const timeoutMs = Math.min(Number(/[?&]timeout=(\d+)s/.exec(request.url)?.[1] ?? 10), 30) * 1000;
      void answer(route, review, timeoutMs, log).then(({ result, body }) => {
        response.setHeader('Content-Type', 'application/json').end(body);
        count(result);
      });
    });
  };
}

/**
 * `failurePolicy: Ignore` would admit the pod after a failed call too, but would tell its creator nothing.
 * Encoding can throw as well, since a patch copies values from the pod, and express would not catch that.
 */
async function answer(
  route: Route,
  request: AdmissionRequest,
  timeoutMs: number,
  log: Logger,
): Promise<{ result: string; body: string }> {
  try {
    const verdict = await route.handler(request, timeoutMs);
    return { result: verdict.result, body: writeReview(request.uid, verdict) };
  } catch (err) {
    log.error({ err, route: route.name, namespace: request.namespace }, 'allowed a request unchanged');
    return { result: 'error', body: writeReview(request.uid, { warnings: route.failureWarnings }) };
  }
}

function refuse(log: Logger): ErrorRequestHandler {
  return (error: Error & { status?: number; type?: string }, request, response, next) => {
    if (response.headersSent) {
      next(error);
      return;
    }
    // The parser's own message quotes the body, and a pod's environment can hold secrets.
    const cause = error.type === 'entity.parse.failed' ? 'the body is not JSON' : error.message;
    const status = error.status ?? 400;
    log.warn({ path: request.path, status, cause }, 'refused a request');
    response.status(status).type('text').send(`${cause}\n`);
  };
}
