import type { Environment } from '../shared/environment.ts';
import { UsageError } from '../shared/errors.ts';
import { type Policy, type ProcessSettings, readPolicy, readProcessSettings } from '../shared/settings.ts';

export interface Guards {
  strictSelector: boolean;
  sourceImmutability: boolean;
  maxTargets: number | undefined;
  maxResources: number;
  requireApproverRole: boolean;
  protectCopies: boolean;
}

export interface MountedFiles {
  certificate: string;
  key: string;
  /**
   * When set, the webhook publishes this file as `caBundle`. Otherwise someone else sets `caBundle`, such as
   * cert-manager.
   */
  authority: string | undefined;
}

export interface Lifetimes {
  leafMs: number;
  authorityMs: number;
}

interface WebhookSettings extends ProcessSettings {
  policy: Policy;
  guards: Guards;
  port: number;
  /** Unset means that the webhook makes its own certificates. */
  mounted: MountedFiles | undefined;
  lifetimes: Lifetimes;
  /** How long to keep serving after SIGTERM, while the Service's endpoints catch up. */
  shutdownDelayMs: number;
}

const DAY_SECONDS = 86_400;

export function readGuards(env: Environment): Guards {
  return {
    strictSelector: env.flag('STRICT_SELECTOR_GUARD') ?? false,
    sourceImmutability: env.flag('ENFORCE_SOURCE_IMMUTABILITY') ?? false,
    maxTargets: env.integer('MAX_TARGETS', 1),
    maxResources: env.integer('MAX_RESOURCES', 1) ?? 4000,
    requireApproverRole: env.flag('REQUIRE_APPROVER_ROLE') ?? false,
    protectCopies: env.flag('PROTECT_COPIES') ?? true,
  };
}

function readMountedFiles(env: Environment): MountedFiles | undefined {
  const certificate = env.text('TLS_CERT_FILE');
  const key = env.text('TLS_KEY_FILE');
  const authority = env.text('TLS_CA_FILE');
  if (certificate && key) return { certificate, key, authority };
  if (certificate || key || authority)
    throw new UsageError('set both TLS_CERT_FILE and TLS_KEY_FILE, or no TLS_ variable');
  return undefined;
}

export function readWebhookSettings(env: Environment): WebhookSettings {
  return {
    ...readProcessSettings(env),
    policy: { ...readPolicy(env), isolatesJobs: true },
    guards: readGuards(env),
    port: env.integer('WEBHOOK_PORT', 1, 65535) ?? 8443,
    mounted: readMountedFiles(env),
    lifetimes: {
      leafMs: (env.integer('CERT_LIFETIME_SECONDS', 6) ?? 90 * DAY_SECONDS) * 1000,
      authorityMs: (env.integer('CA_LIFETIME_SECONDS', 15) ?? 3 * 365 * DAY_SECONDS) * 1000,
    },
    shutdownDelayMs: (env.integer('SHUTDOWN_DELAY_SECONDS', 0, 600) ?? 0) * 1000,
  };
}
