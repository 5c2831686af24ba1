import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';

const read = (path) => readFileSync(path, 'utf8');
const filesUnder = (folder, ending) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, String(name)))
    .filter((path) => path.endsWith(ending));
const matchesIn = (paths, pattern) =>
  [...new Set(paths.flatMap((path) => [...read(path).matchAll(pattern)].map(([, match]) => match)))] as string[];
const anchorsOf = (path) =>
  matchesIn([path], /^#+ (.+)$/gm).map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe('the manual', () => {
  const pages = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', 'certs/README.md', ...filesUnder('docs', '.md')];

  it('has no broken link', () => {
    const broken = pages.flatMap((page) =>
      matchesIn([page], /\]\((?!https?:)([^)\s]+)\)/g).flatMap((link) => {
        const [file, anchor] = link.split('#');
        const target = file ? join(dirname(page), file) : page;
        return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page}: ${link}`;
      }),
    );
    expect(broken).to.deep.equal([]);
  });

  it('lists every page in the README', () => {
    expect(filesUnder('docs', '.md').filter((page) => !read('README.md').includes(`(${page})`))).to.deep.equal([]);
  });

  for (const recipe of filesUnder('docs/recipes', '.md')) {
    it(`shows the example of ${recipe} as it is`, () => {
      const examples = matchesIn([recipe], /^This is \[`(examples\/.+?)`\]/gm);
      expect(examples).to.not.have.length(0);
      for (const example of examples) expect(read(recipe)).to.include(read(example));
    });
  }

  it('has a runbook for every alert', () => {
    const alerts = matchesIn(['charts/propagator/files/alerts.yaml'], /- alert: (\w+)/g);
    expect(alerts).to.include('PropagatorNoLeader');
    expect(matchesIn(['docs/alerts.md'], /^## (\w+)$/gm)).to.include.members(alerts);
  });

  it('explains every reason that the syncer gives', () => {
    const reasons = matchesIn(
      [...filesUnder('src/core', '.ts'), ...filesUnder('src/syncer', '.ts')],
      /(?:reason: |conflict\(|pending\(|refuse\(|CannotCompose\(|case )\s*'([A-Z]\w+)'/g,
    );
    const stages = [
      'Starting',
      'Waiting',
      'Applying',
      'Verifying',
      'Complete',
      'AwaitingCopy',
      'AwaitingRestart',
      'RollingOut',
      'RolledOut',
    ];
    const selfEvident = [
      'Synced',
      'Idle',
      'Healthy',
      'SourceFound',
      'Deployment',
      'StatefulSet',
      'DaemonSet',
      ...stages,
    ];
    const explained = read('docs/troubleshooting.md') + read('docs/status.md');
    expect(reasons).to.include.members(['KeyCollision', 'NamespaceNotFound', 'TargetIsSource', 'PendingRollout']);
    expect(
      reasons.filter((reason) => !selfEvident.includes(reason) && !explained.includes(`\`${reason}\``)),
    ).to.deep.equal([]);
  });

  it('lists every metric', () => {
    const names = matchesIn(filesUnder('src', '.ts'), /'propagator_(\w+)'/g);
    expect(names).to.include('queue_depth');
    expect(names.filter((name) => !read('docs/status.md').includes(`\`${name}\``))).to.deep.equal([]);
  });
});
