/**
 * The Kubernetes client crashes on import before Node 22.19, while `inject` and `certs` must run on Node 20.
 * So a command that talks to a cluster calls this, and only then imports its work.
 */
export function requireClusterSupport(command: string): void {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major > 22 || (major === 22 && minor >= 19)) return;
  throw new Error(`${command} needs Node 22.19 or later, and this is Node ${process.versions.node}`);
}
