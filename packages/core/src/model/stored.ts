import { addressKey, type Instance, metadataEntries, metadataText } from "./instance.ts";

/** What an operator has set for an address. It wins over whatever registers there. */
export interface Override {
  readonly enabled?: boolean | undefined;
  readonly weight?: number | undefined;
  /** Its keys overlay the registered ones. */
  readonly metadata: string;
}

/** The part of a service that comes from the store. The server keeps it current; Distro never carries it. */
export interface Stored {
  /** By `ip:port`. */
  readonly persistent: Map<string, Instance>;
  /** By `addressKey`. */
  readonly overrides: Map<string, Override>;
  settings: { readonly protectThreshold?: number | undefined } | undefined;
}

export interface StoredView {
  readonly persistent: ReadonlyMap<string, Instance>;
  readonly overrides: ReadonlyMap<string, Override>;
}

export function isBlank({ persistent, overrides, settings }: Stored): boolean {
  return persistent.size === 0 && overrides.size === 0 && !settings;
}

export function withOverride(instance: Instance, { overrides }: Stored): Instance {
  const override = overrides.size > 0 ? overrides.get(addressKey(instance)) : undefined;
  if (!override) return instance;
  return {
    ...instance,
    enabled: override.enabled ?? instance.enabled,
    weight: override.weight ?? instance.weight,
    metadata: metadataText([instance.metadata, override.metadata].flatMap(metadataEntries)),
  };
}
