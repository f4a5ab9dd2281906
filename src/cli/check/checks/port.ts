/** On EKS Fargate each pod is a node of its own, whose kubelet takes its port on the pod's address. */
import { METADATA_ONLY } from '../../../cluster/client/api.ts';
import { unless } from '../../../cluster/client/errors.ts';
import { NODES, pathOf } from '../../../cluster/client/paths.ts';
import { dig } from '../../../model/json.ts';
import { readDeployment } from '../../cluster.ts';
import { failed, ok, type Verdict, warning } from '../runner.ts';
import { isController } from './chart.ts';
import type { Context } from './context.ts';

const KUBELET_PORT = 10_250;
const COMPUTE_TYPE = 'eks.amazonaws.com/compute-type';

export async function checkPort({ api, install, manifest }: Context): Promise<Verdict> {
  const deployment = install ? await readDeployment(api, install.namespace) : manifest?.find(isController);
  const containers = dig(deployment, ['spec', 'template', 'spec', 'containers']);
  const ports = ((containers ?? []) as { ports?: { containerPort: number }[] }[]).flatMap(
    (c) => c.ports ?? [],
  );
  if (!ports.some(({ containerPort }) => containerPort === KUBELET_PORT))
    return ok("the controller does not listen on the kubelet's port");

  const hasNode = async (labelSelector: string): Promise<boolean> => {
    const options = { headers: METADATA_ONLY, query: { labelSelector, limit: '1' } };
    const page = await unless(
      [403],
      api.call<{ items?: unknown[] }>('GET', pathOf(NODES), undefined, options),
    );
    return Boolean(page?.items?.length);
  };
  if (!(await hasNode(`${COMPUTE_TYPE}=fargate`)))
    return ok(`no node is seen to be on Fargate, where port ${KUBELET_PORT} is taken`);
  const clash = `the kubelet would answer in the webhook's place on port ${KUBELET_PORT}`;
  return (await hasNode(`${COMPUTE_TYPE}!=fargate`))
    ? warning(`some nodes are on Fargate, where ${clash}`)
    : failed(`every node is on Fargate, where ${clash}`);
}
