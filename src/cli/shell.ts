import type { Readable } from 'node:stream';
import type { Environment } from '../shared/environment.ts';
import { messageOf } from '../shared/errors.ts';
import { denialOf, hasCode } from '../shared/kube/api-error.ts';
import { EXIT, type Exit } from './exit.ts';
import { Terminal } from './terminal/terminal.ts';

/** All that a command has of the process that runs it. */
export interface Shell {
  env: Environment;
  stdin: Readable;
  terminal: Terminal;
}

export type Action = (shell: Shell) => Promise<Exit>;

function explain(error: unknown): string {
  if (hasCode(error, 401)) return "the API server does not accept the kubeconfig's credentials";
  const denial = denialOf(error);
  if (denial !== undefined) return `it was refused: ${denial}`;
  if (hasCode(error, 403)) return `your rights fall short: ${error.message}`;
  const { code, syscall } = error as NodeJS.ErrnoException;
  const isUnreachable = error instanceof AggregateError || syscall === 'connect' || syscall === 'getaddrinfo';
  return isUnreachable ? `cannot reach the API server: ${messageOf(error) || code}` : messageOf(error);
}

export async function runInShell(env: Environment, action: Action): Promise<void> {
  const terminal = new Terminal(process.stdout, process.stderr, env);
  try {
    process.exitCode = await action({ env, stdin: process.stdin, terminal });
  } catch (error) {
    terminal.error(explain(error));
    process.exitCode = EXIT.trouble;
  }
}
