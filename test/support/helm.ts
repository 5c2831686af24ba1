// Real Helm, in both major versions, against the suite's cluster. They come from conda-forge, once.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { cluster } from './cluster.ts';
import { programFromConda } from './programs.ts';

export const HELM_VERSIONS = [3, 4];

/** Rejects if Helm fails, with what it printed in the error's message. */
export async function helm(major: number, args: string[], kubeconfig = cluster.kubeconfig) {
  const program = await programFromConda('helm', `kubernetes-helm=${major}`);
  const env = { PATH: process.env.PATH, HOME: join(cluster.dir, `helm${major}`), KUBECONFIG: kubeconfig };
  return promisify(execFile)(program, args, { env });
}

/** A chart that installs these objects as they are. */
export function chartOf(...objects: object[]) {
  const folder = mkdtempSync(join(cluster.dir, 'chart-'));
  const files = {
    'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'app', version: '1.0.0' }),
    'templates/objects.yaml': objects.map((object) => JSON.stringify(object, null, 1)).join('\n---\n'),
  };
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}
