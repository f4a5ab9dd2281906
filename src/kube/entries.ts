/** A kubeconfig's entries, with the fields that kubectl reads and the client drops. */
import type { Cluster, User } from '@kubernetes/client-node';

export interface Impersonation {
  user: string;
  uid: string;
  groups: string[];
  extra: Record<string, string[]>;
}

export interface ExecConfig {
  apiVersion?: string;
  command?: string;
  args?: string[] | null;
  env?: { name: string; value?: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: string;
}

export interface UserEntry extends Omit<User, 'exec' | 'authProvider'> {
  exec?: ExecConfig | null;
  authProvider?: unknown;
  impersonation?: Impersonation;
}

export interface ClusterEntry extends Cluster {
  /** What the cluster's entry holds for an exec plugin. */
  pluginConfig?: unknown;
  /** It is the pod's own cluster. */
  isOwn?: boolean;
}
