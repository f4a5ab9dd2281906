/**
 * Where a leading pod is in its handover. src/handover/machine.ts decides it, the pod's Leader shows it, and the shim
 * and the models in test/model use the same words. A pod whose locks are released or handed over has none.
 */
export type Phase = 'leading' | 'stopping' | 'offered' | 'asked' | 'fenced' | 'exiting';
