// Exec plugins. client-node's runner hides their prompts, gives them no KUBERNETES_EXEC_INFO, and quotes their output.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import Type, { type Static } from 'typebox';
import { UsageError } from '../../errors.ts';
import { decodeText } from '../../text.ts';
import { parseDocuments } from '../../yaml.ts';
import { whyUnreadable } from './file.ts';
import { type ClusterEntry, type ExecEntry, maybe, misfitOf } from './format.ts';

const GROUP = 'client.authentication.k8s.io';
const [V1, V1BETA1] = [`${GROUP}/v1`, `${GROUP}/v1beta1`];

const text = maybe(Type.String());
const Reply = Type.Object({
  apiVersion: Type.String(),
  status: Type.Object({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});

export interface PluginCredential {
  token: string | undefined;
  cert: string | undefined;
  key: string | undefined;
  /** In milliseconds since 1970. Without an expiry it is infinite, and only a 401 ends the credential. */
  expiresAt: number;
}

function failure({ command }: ExecEntry, what: string): UsageError {
  return new UsageError(`the kubeconfig's exec plugin ${command ? `${command} ` : ''}${what}`);
}

function isInteractive(exec: ExecEntry): boolean {
  const mode = exec.interactiveMode || (exec.apiVersion === V1BETA1 ? 'IfAvailable' : '');
  if (!['Never', 'IfAvailable', 'Always'].includes(mode))
    throw failure(exec, 'needs an interactiveMode of Never, IfAvailable or Always');
  if (mode === 'Always' && !isatty(0))
    throw failure(exec, 'has interactiveMode Always, and standard input is not a terminal');
  return mode !== 'Never' && isatty(0);
}

function clusterInfo(cluster: ClusterEntry, ca: Buffer | undefined): object {
  const fields = ['server', 'tls-server-name', 'insecure-skip-tls-verify', 'proxy-url', 'disable-compression'] as const;
  return {
    ...Object.fromEntries(fields.map((field) => [field, cluster[field] || undefined])),
    'certificate-authority-data': ca?.toString('base64'),
    config: cluster.extensions?.find(({ name }) => name === `${GROUP}/exec`)?.extension ?? null,
  };
}

async function outputOf(exec: ExecEntry, info: object, interactive: boolean): Promise<Buffer> {
  const own = Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? '']));
  let ending: unknown[];
  let output: Buffer;
  try {
    const child = spawn(exec.command ?? '', exec.args ?? [], {
      env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    [ending, output] = await Promise.all([once(child, 'close'), buffer(child.stdout)]);
  } catch (error) {
    // Node's error carries the arguments, which may hold a client secret.
    const hint = (error as NodeJS.ErrnoException).code === 'ENOENT' && exec.installHint?.trim().replaceAll(/\s+/g, ' ');
    throw failure(exec, `cannot be started: ${whyUnreadable(error)}${hint ? `. ${hint}` : ''}`);
  }
  const [code, signal] = ending;
  if (code === 0) return output;
  throw failure(exec, typeof signal === 'string' ? `was ended by ${signal}` : `failed with exit code ${Number(code)}`);
}

function parseOutput(output: Buffer): unknown {
  const decoded = decodeText(output);
  const [document] = decoded.refusal === undefined ? parseDocuments(decoded.text) : [];
  try {
    return document?.errors.length === 0 ? document.toJS() : undefined;
  } catch {
    return undefined;
  }
}

function credentialIn(reply: unknown, exec: ExecEntry): PluginCredential {
  const misfit = misfitOf(Reply, reply);
  if (misfit) throw failure(exec, `printed no valid ExecCredential: ${misfit}`);
  const { apiVersion, status } = reply as Static<typeof Reply>;
  if (apiVersion !== exec.apiVersion) throw failure(exec, `answered in another apiVersion than ${exec.apiVersion}`);
  const [token, cert, key] = [status.token, status.clientCertificateData, status.clientKeyData].map(
    (each) => each || undefined,
  );
  if (!cert !== !key) throw failure(exec, 'gave only one of a client certificate and its key');
  if (!token && !cert) throw failure(exec, 'gave neither a token nor a client certificate');
  const expiresAt = status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : Number.POSITIVE_INFINITY;
  if (Number.isNaN(expiresAt)) throw failure(exec, 'gave an expirationTimestamp that is not a time');
  return { token, cert, key, expiresAt };
}

/** The plugin shares our standard error, and our standard input if that is a terminal and it may prompt. */
export async function runPlugin(
  exec: ExecEntry,
  cluster: ClusterEntry,
  ca: Buffer | undefined,
): Promise<PluginCredential> {
  const { command, apiVersion, provideClusterInfo } = exec;
  if (!command) throw failure(exec, 'has no command');
  if (apiVersion !== V1 && apiVersion !== V1BETA1) throw failure(exec, `needs the apiVersion ${V1} or ${V1BETA1}`);
  const interactive = isInteractive(exec);
  const spec = { interactive, ...(provideClusterInfo && { cluster: clusterInfo(cluster, ca) }) };
  const output = await outputOf(exec, { kind: 'ExecCredential', apiVersion, spec }, interactive);
  return credentialIn(parseOutput(output), exec);
}
