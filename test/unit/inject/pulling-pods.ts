import { pod, statuses } from '../fixtures.ts';

export const SHIM = 'lease-handoff-shim';

export const waitsFor = (reason, message = '') => ({ waiting: { reason, message } });

/** A pod whose init container for the shim is in this state. */
export const withInstaller = (state, { image = 'shim:1', spec, status, ...rest } = {}) =>
  pod({
    containers: { app: [waitsFor('PodInitializing')] },
    ...rest,
    spec: { initContainers: [{ name: SHIM, image, imagePullPolicy: 'IfNotPresent' }], ...spec },
    status: { phase: 'Pending', initContainerStatuses: statuses({ [SHIM]: [state] }), ...status },
  });
