import type { ServerResponse } from 'node:http';
import express, { type Express, type RequestHandler } from 'express';
import type { Logger } from 'pino';
import type { Histogram, Registry } from 'prom-client';
import { explain } from '../model/reasons/index.ts';
import { createAdmissionDuration } from '../observe/metrics.ts';
import { type Body, Intake, readBody } from './body.ts';
import { mutate, type MutateOptions, observeDelete, type PodDeleteListener } from './pods.ts';
import { handOver, type LeaseAdmission, stamp } from './leases.ts';
import { type AdmissionRequest, type Handler, readReview, readUid, writeReview } from './review.ts';
import type { Call } from '../handover/held-bids.ts';

export interface AppOptions extends MutateOptions {
  log: Logger;
  registry: Registry;
  onPodDelete: PodDeleteListener;
  /** Without it, the routes for Leases are not served. */
  leases?: LeaseAdmission;
}

interface Route {
  name: string;
  handler: Handler;
  /** What the caller is told if the handler throws, or there is no room for the review. */
  failureWarnings: string[];
}

interface Reply {
  /** For the metric. */
  result: string;
  status: number;
  /** An AdmissionReview if the status is 200, and otherwise a line of text. */
  body: string;
}

export function createApp({ log, registry, onPodDelete, leases, ...injection }: AppOptions): Express {
  const duration = createAdmissionDuration(registry);
  const routes: Route[] = [
    {
      name: 'mutate',
      handler: mutate(injection),
      failureWarnings: [explain({ reason: 'injection-failed' })],
    },
    { name: 'observe-delete', handler: observeDelete(onPodDelete), failureWarnings: [] },
  ];
  if (leases) {
    routes.push({ name: 'stamp', handler: stamp(leases), failureWarnings: [] });
    routes.push({ name: 'hand-over', handler: handOver(leases), failureWarnings: [] });
  }
  const app = express().disable('x-powered-by').disable('etag');
  const intake = new Intake();
  for (const route of routes) app.post(`/${route.name}`, serve(route, intake, log, duration));
  return app;
}

function serve(route: Route, intake: Intake, log: Logger, duration: Histogram): RequestHandler {
  return (request, response) => {
    const started = performance.now();
    const send = ({ result, status, body }: Reply): void => {
      response.statusCode = status;
      response.setHeader('Content-Type', status === 200 ? 'application/json' : 'text/plain').end(body);
      duration.observe({ route: route.name, result }, (performance.now() - started) / 1000);
    };
    readBody(request, intake, (body) => {
      const review = body.state === 'parsed' ? readReview(body.json) : undefined;
      if (!review) {
        send(body.state === 'shed' ? admitUnread(route, body.head, log) : refuse(route, body, log));
        return;
      }
      // Decide all reviews that are ready before answering any. Writing the answers in a row costs far less CPU.
      void answer(route, review, callOf(request.url, response), log).then((reply) =>
        setImmediate(send, reply),
      );
    });
  };
}

function callOf(url: string, response: ServerResponse): Call {
  return {
    timeoutMs: Math.min(Number(/[?&]timeout=(\d+)s/.exec(url)?.[1] ?? 10), 30) * 1000,
    hasHungUp: () => response.destroyed,
  };
}

/**
 * `failurePolicy: Ignore` would admit the pod after a failed call too, but would tell its creator nothing.
 * Encoding can throw as well, since a patch copies values from the pod.
 */
async function answer(route: Route, request: AdmissionRequest, call: Call, log: Logger): Promise<Reply> {
  try {
    const verdict = await route.handler(request, call);
    return { result: verdict.result, status: 200, body: writeReview(request.uid, verdict) };
  } catch (err) {
    log.error({ err, route: route.name, namespace: request.namespace }, 'allowed a request unchanged');
    return {
      result: 'error',
      status: 200,
      body: writeReview(request.uid, { warnings: route.failureWarnings }),
    };
  }
}

/** An answer must echo the UID. If that is not at the start, the call fails, which `Ignore` takes as a pass too. */
function admitUnread(route: Route, head: string, log: Logger): Reply {
  const [result, cause, uid] = ['overloaded', 'too many bytes of reviews are in flight', readUid(head)];
  log.warn({ route: route.name, cause }, 'allowed a request unchanged');
  if (uid === undefined) return { result, status: 503, body: `${cause}\n` };
  return { result, status: 200, body: writeReview(uid, { warnings: route.failureWarnings }) };
}

function refuse(route: Route, body: Body, log: Logger): Reply {
  const { status, cause } =
    body.state === 'refused'
      ? body
      : { status: 400, cause: 'the body is not an admission.k8s.io/v1 AdmissionReview in JSON' };
  log.warn({ path: `/${route.name}`, status, cause }, 'refused a request');
  return { result: 'bad-request', status, body: `${cause}\n` };
}
