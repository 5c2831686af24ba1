import { UsageError } from '../errors.ts';
import { currentContextOf, type KubeContext, podContext, selectContext } from './access/context.ts';
import { readKubeconfig } from './access/file.ts';

export type LoadKubeconfig = () => KubeContext;

/** For the webhook and the syncer, which never fall back on the kubeconfig of whoever starts them. */
export function serviceKubeconfig(path: string | undefined): LoadKubeconfig {
  return () => {
    if (path === undefined) {
      const context = podContext();
      if (!context) throw new UsageError('not running in a pod; set KUBECONFIG to the kubeconfig file to use');
      return context;
    }
    const files = [readKubeconfig(path)];
    const current = currentContextOf(files);
    if (!current) throw new UsageError(`the kubeconfig ${path} has no current context`);
    return selectContext(files, current);
  };
}
