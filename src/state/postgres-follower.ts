import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { messageOf, Unavailable } from "../common/errors.js";
import type { Logger } from "../common/logger.js";
import { connectionOptions, SESSION_SETTINGS } from "./postgres-schema.js";
import { RevocationView } from "./revocation-view.js";
import type { RevocationRow } from "./store.js";

/** A view may be used for this long after the read that made it was sent. */
export const LEASE_MS = 1000;
export const CHANNEL = "hopgate_revocations";
const BEAT_MS = 200;
const PAGE = 5000;

/**
 * Keeps one process's view of the revocations. Each round says "I am here" and only then reads, so whoever commits a
 * revocation either finds this replica listed and waits for it, or knows that its next read will see the revocation.
 * Notifications only make that quick; a lost one costs a beat.
 */
export class Follower {
  readonly #id = randomUUID();
  #view = new RevocationView();
  #validUntil = -Infinity;
  #stopped = false;
  #notified = false;
  #wake: (() => void) | undefined;
  #running: Promise<void> | undefined;

  constructor(
    private readonly url: string,
    private readonly logger: Pick<Logger, "warn" | "info">,
  ) {}

  /** Resolves once the view is first current, or the first attempt has failed. */
  start(): Promise<void> {
    return new Promise((started) => {
      this.#running = this.#run(started);
    });
  }

  view(): RevocationView {
    if (performance.now() >= this.#validUntil)
      throw new Unavailable("The store cannot be reached, so the view of the revocations is out of date");
    return this.#view;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#wake?.();
    await this.#running;
  }

  async #run(started: () => void): Promise<void> {
    let failing = false;
    while (!this.#stopped) {
      const client = new pg.Client(connectionOptions(this.url));
      client.on("error", () => this.#wake?.());
      client.on("notification", () => {
        this.#notified = true;
        this.#wake?.();
      });
      try {
        await client.connect();
        await client.query(`${SESSION_SETTINGS}; LISTEN ${CHANNEL}`);
        await this.#follow(client, () => {
          if (failing) this.logger.info("the store is back");
          failing = false;
          started();
        });
      } catch (error) {
        if (!failing) this.logger.warn({ cause: messageOf(error) }, "the store cannot be reached");
        failing = true;
        started();
      }
      client.connection.stream.destroy();
      if (failing) await sleep(BEAT_MS);
    }
  }

  async #follow(client: pg.Client, onCurrent: () => void): Promise<void> {
    // Read afresh on each connection: the server may have been restored from a backup meanwhile.
    const view = new RevocationView();

    while (!this.#stopped) {
      this.#notified = false;
      const sentAt = performance.now();
      const reported = this.#view === view ? view.version : 0;
      await client.query(
        "INSERT INTO hopgate_replicas VALUES ($1, $2, clock_timestamp()) ON CONFLICT (id) DO UPDATE SET seen = $2, heard_at = clock_timestamp()",
        [this.#id, reported],
      );
      const { rows } = await client.query<RevocationRow>(
        `SELECT version::float8, id, body FROM hopgate_revocations r WHERE r.version > $1 ORDER BY r.version LIMIT ${PAGE}`,
        [view.version],
      );
      view.apply(rows);
      if (rows.length === PAGE) continue;
      this.#view = view;
      this.#validUntil = sentAt + LEASE_MS;
      onCurrent();
      if (reported === view.version) await this.#rest();
    }
    this.#validUntil = -Infinity;
    await client.query("DELETE FROM hopgate_replicas WHERE id = $1", [this.#id]);
  }

  #rest(): Promise<void> {
    if (this.#notified || this.#stopped) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, BEAT_MS);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
