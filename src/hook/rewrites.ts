/**
 * Slows down a replica whose Leader somebody keeps undoing. During an upgrade, two releases may disagree on a Leader for
 * as long as both run, and each write wakes the other.
 */
import { isSameLeader } from './rules/leader.ts';
import type { LeaderSpec } from '../objects/records.ts';

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 30_000;
const REMEMBER_MS = 2 * LONGEST_PAUSE_MS;

interface Written {
  spec: LeaderSpec | undefined;
  at: number;
  pauseMs: number;
}

export class Rewrites {
  readonly #written = new Map<string, Written>();

  /** How long to wait before writing this. Only a repeat of this replica's last write waits. */
  pauseBefore(uid: string, spec: LeaderSpec | undefined): number {
    const last = this.#lastOf(uid, spec);
    return last ? Math.max(0, last.at + last.pauseMs - Date.now()) : 0;
  }

  note(uid: string, spec: LeaderSpec | undefined): void {
    const last = this.#lastOf(uid, spec);
    const pauseMs = last ? Math.min(last.pauseMs * 2, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
    const written = { spec, at: Date.now(), pauseMs };
    this.#written.set(uid, written);
    setTimeout(() => this.#written.get(uid) === written && this.#written.delete(uid), REMEMBER_MS).unref();
  }

  #lastOf(uid: string, spec: LeaderSpec | undefined): Written | undefined {
    const last = this.#written.get(uid);
    return last && isSameLeader(last.spec, spec) ? last : undefined;
  }
}
