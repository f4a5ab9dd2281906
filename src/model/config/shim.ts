export const PULL_POLICIES = ['Always', 'IfNotPresent', 'Never'] as const;
export const DELIVERIES = ['init-container', 'image-volume'] as const;
export type Delivery = (typeof DELIVERIES)[number];
