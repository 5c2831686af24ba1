import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { outputOf } from '../../src/cli/local/execute.ts';
import { findConda } from '../../src/cli/local/tools/conda.ts';

/** The path of a program that only tests need. Its conda-forge package is installed into the cache on first use. */
export async function programFromConda(program: string, specification: string) {
  const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'propagator');
  const entry = join(cache, `test-${specification.replaceAll(/\W/g, '-')}`);
  if (!existsSync(entry)) {
    const conda = findConda(process.env);
    if (!conda) throw new Error(`these tests install ${specification}, so put micromamba, mamba or conda on the PATH`);
    mkdirSync(cache, { recursive: true });
    const staging = mkdtempSync(join(cache, 'staging-'));
    const options = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    await outputOf(conda, ['create', ...options, '--prefix', join(staging, 'new'), specification], {
      env: process.env,
    });
    // Another part of the suite may have been faster.
    if (!existsSync(entry)) renameSync(join(staging, 'new'), entry);
    rmSync(staging, { recursive: true });
  }
  return join(entry, 'bin', program);
}
