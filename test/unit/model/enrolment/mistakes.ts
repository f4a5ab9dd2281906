/** Keys as people mistype them. The code and the chart's CEL must give the same verdict on each. */
import type { Metadata } from '../../../../src/model/kubernetes.ts';

const LABEL = 'lease-handoff.io/election';

const annotated = (key: string, meant?: string, mode = 'after-exit'): [Metadata, string] => [
  { labels: { [LABEL]: mode }, annotations: { [key]: 'a' } },
  `the annotation ${key} is unknown${meant ? `; did you mean the annotation lease-handoff.io/${meant}?` : ''}`,
];

/** A pod's metadata, and what its author is told. */
export const MISTAKES: [Metadata, string][] = [
  annotated('lease-handoff.io/onCrash', 'on-crash'),
  annotated('lease-handoff.io/on_crash', 'on-crash', 'pre-stop'),
  annotated('lease-handoff.io/lock', 'locks', 'observe'),
  annotated('lease-handoff.io/containerName', 'container'),
  annotated('lease-handoff.io/claer', 'clear'),
  annotated('lease-handoff.io/actsOutsideAPI', 'acts-outside-api'),
  annotated('lease-handoff.io/Wait', 'wait'),
  annotated('lease-handoff.io/colour'),
  annotated('lease-handoff/wait', 'wait'),
  annotated('leasehandoff.io/on-crash', 'on-crash'),
  annotated('lease-handof.io/onCrash', 'on-crash'),
  annotated('lease-handoff.k8s.io/locks', 'locks'),
  annotated('lease-handoff.io.wait', 'wait'),
  [
    { labels: { [LABEL]: 'after-exit', 'lease-handoff.io/wait': '90s' } },
    'the label lease-handoff.io/wait is unknown; did you mean the annotation lease-handoff.io/wait?',
  ],
  [
    { annotations: { [LABEL]: 'pre-stop' } },
    `the annotation ${LABEL} is unknown; did you mean the label ${LABEL}?`,
  ],
  [
    { labels: { 'lease-handoff/election': 'disabled' } },
    `the label lease-handoff/election is unknown; did you mean the label ${LABEL}?`,
  ],
];

export const FOREIGN_KEYS = [
  'wait',
  'lease-handoff',
  'lease-handoff/team',
  'lease-handoff.example.com/wait',
  'example.com/lease-handoff.wait',
  'checksum/lease-handoff',
  'release-handoff.io/wait',
  'kubectl.kubernetes.io/default-container',
];

export const VALID: Metadata = {
  labels: { [LABEL]: 'after-exit' },
  annotations: {
    'lease-handoff.io/locks': 'web',
    'lease-handoff.io/container': 'app',
    'lease-handoff.io/on-crash': 'keep',
    'lease-handoff.io/clear': 'blank',
    'lease-handoff.io/wait': '90s',
    'lease-handoff.io/acts-outside-api': 'false',
  },
};
