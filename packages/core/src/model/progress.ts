// How far this node's copy of an owner's records reaches. Only this file changes a `Progress`.
import { DELETIONS_REMEMBERED_MAX } from "../limits.ts";

interface Counters {
  /** The owner's revision counter, as last heard. */
  revision: number;
  /** The copy holds every change up to this revision. */
  watermark: number;
  /** The highest revision that anything in the copy reflects. Messages overtake each other, so it may pass the watermark. */
  highestApplied: number;
  /** The revisions at which records were seen to be absent, where that is above the watermark. */
  deletedAt: Map<string, number>;
  /** The unbroken run of lane batches that this node has received, from one revision to another. */
  lane: { from: number; to: number } | undefined;
  /** The copy holds all that the owner had at this time. */
  syncedAtMs: number;
  /** A revision that the copy has yet to reach, and when the owner was heard to be there. */
  goal: { revision: number; atMs: number } | undefined;
  /** Whether the copy matched the owner's digests at the last VERIFY. */
  digestsAgree: boolean | undefined;
}

export type Progress = Readonly<Counters>;

export function newProgress(): Progress {
  return {
    revision: 0,
    watermark: 0,
    highestApplied: 0,
    deletedAt: new Map(),
    lane: undefined,
    syncedAtMs: Number.NEGATIVE_INFINITY,
    goal: undefined,
    digestsAgree: undefined,
  };
}

/** Counts a change to this node's own records, which it always holds whole. */
export function nextRevision(own: Counters): number {
  own.watermark = ++own.revision;
  return own.revision;
}

export function noteRevision(progress: Counters, revision: number): void {
  progress.revision = Math.max(progress.revision, revision);
}

export function noteApplied(progress: Counters, revision: number): void {
  progress.highestApplied = Math.max(progress.highestApplied, revision);
}

/** Remembers that a record was absent at a revision, so that older news of it cannot bring it back. */
export function noteDeleted(progress: Counters, id: string, revision: number): void {
  if (progress.deletedAt.size >= DELETIONS_REMEMBERED_MAX) progress.deletedAt.clear();
  if (revision > progress.watermark) progress.deletedAt.set(id, revision);
}

/** Notes a batch that leads from `base` to `revision`. Returns whether the lane joins the watermark without a gap. */
export function extendLane(progress: Counters, base: number, revision: number): boolean {
  if (progress.lane && progress.lane.to >= base) progress.lane.to = Math.max(progress.lane.to, revision);
  else progress.lane = { from: base, to: revision };
  return progress.watermark >= progress.lane.from;
}

export function advanceWatermark(progress: Counters, watermark: number): void {
  if (watermark <= progress.watermark) return;
  progress.watermark = watermark;
  for (const [id, revision] of progress.deletedAt) if (revision <= watermark) progress.deletedAt.delete(id);
}

export function noteVerified(progress: Counters, digestsAgree: boolean): void {
  progress.digestsAgree = digestsAgree;
}

/** A busy owner is always a little ahead of its copy, so the copy is measured against a goal that stands still. */
export function updateSynced(progress: Counters, heardAtMs: number): void {
  if (progress.goal && progress.watermark >= progress.goal.revision) {
    progress.syncedAtMs = progress.goal.atMs;
    progress.goal = undefined;
  }
  if (progress.watermark >= progress.revision) progress.syncedAtMs = heardAtMs;
  else progress.goal ??= { revision: progress.revision, atMs: heardAtMs };
}

/** The copy has been emptied, so all of it must be fetched again. */
export function startOver(progress: Counters): void {
  progress.watermark = 0;
  progress.lane = undefined;
}
