export const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
/** The same, with `*` allowed. */
export const NAMESPACE_PATTERN = /^[a-z0-9*]([a-z0-9*-]{0,61}[a-z0-9*])?$/;

/** Whether an install covers the namespace. One that lists none covers all. */
export function watches({ namespaces }: { namespaces: string[] }, namespace: string): boolean {
  return namespaces.length === 0 || namespaces.includes(namespace);
}
