import type { ServerResponse } from 'node:http';
import express, { type Express, type RequestHandler } from 'express';
import type { Logger } from 'pino';
import type { Histogram, Registry } from 'prom-client';
import { explain } from '../model/reasons/index.ts';
import { createAdmissionDuration } from '../observe/metrics.ts';
import { Intake, MIB, Unread } from './body.ts';
import { mutate, type MutateOptions, observeDelete, type PodDeleteListener } from './pods.ts';
import { handOver, type LeaseAdmission, stamp } from './leases.ts';
import { type AdmissionRequest, type Handler, readReview, readUid, writeReview } from './review.ts';
import type { Call } from '../handover/held-bids.ts';

/** Two objects of 3 MiB, the most that the API server takes, and 1 MiB for the envelope. */
const POD_REVIEW_BYTES = 7 * MIB;
/** Two Leases, each with the 256 KiB of annotations that an object may have, fit twice. */
const LEASE_REVIEW_BYTES = MIB;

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
  maxBytes: number;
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
      maxBytes: POD_REVIEW_BYTES,
      failureWarnings: [explain({ reason: 'injection-failed' })],
    },
    {
      name: 'observe-delete',
      handler: observeDelete(onPodDelete),
      maxBytes: POD_REVIEW_BYTES,
      failureWarnings: [],
    },
  ];
  if (leases) {
    routes.push({ name: 'stamp', handler: stamp(leases), maxBytes: LEASE_REVIEW_BYTES, failureWarnings: [] });
    routes.push({
      name: 'hand-over',
      handler: handOver(leases),
      maxBytes: LEASE_REVIEW_BYTES,
      failureWarnings: [],
    });
  }
  const app = express().disable('x-powered-by').disable('etag');
  for (const route of routes) app.post(`/${route.name}`, serve(route, log, duration));
  return app;
}

function serve(route: Route, log: Logger, duration: Histogram): RequestHandler {
  const intake = new Intake(route.maxBytes);
  return async (request, response) => {
    const stopTimer = duration.startTimer({ route: route.name });
    const { result, status, body } = await intake
      .read(request, response, (json) => {
        const review = readReview(json);
        if (!review) throw new Unread(400, 'the body is not an admission.k8s.io/v1 AdmissionReview in JSON');
        return answer(route, review, callOf(request.url, response), log);
      })
      .catch((error: unknown) => answerUnread(route, error as Unread, log));
    response.statusCode = status;
    response.setHeader('Content-Type', status === 200 ? 'application/json' : 'text/plain').end(body);
    stopTimer({ result });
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

function answerUnread(route: Route, { status, message: cause, head }: Unread, log: Logger): Reply {
  if (head === undefined) {
    log.warn({ path: `/${route.name}`, status, cause }, 'refused a request');
    return { result: 'bad-request', status, body: `${cause}\n` };
  }
  log.warn({ route: route.name, cause }, 'allowed a request unchanged');
  // An answer must echo the UID. If that is not at the start, the call fails, which `Ignore` takes as a pass too.
  const uid = readUid(head);
  if (uid === undefined) return { result: 'overloaded', status, body: `${cause}\n` };
  return { result: 'overloaded', status: 200, body: writeReview(uid, { warnings: route.failureWarnings }) };
}
