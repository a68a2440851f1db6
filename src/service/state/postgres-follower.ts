import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import type { Revocation } from "../../core/api/types.js";
import { codeOf, messageOf, Unavailable } from "../../core/base/errors.js";
import type { Logger } from "../../core/runtime/logger.js";
import { ForwardClock } from "./forward-clock.js";
import { CHANNEL, insertMissing, REVOCATIONS_GONE, SESSION_SETTINGS } from "./postgres-schema.js";
import { RevocationView, type RevocationRow } from "./revocation-view.js";
import { LOSS_REMEDY } from "./store.js";

/** A view may be used for this long after the read that made it was sent. */
export const LEASE_MS = 1000;
const BEAT_MS = 200;
const PAGE = 5000;
const UNDEFINED_TABLE = "42P01";

const BEAT = `WITH beat AS (
    INSERT INTO hopgate_replicas VALUES ($1, $2, clock_timestamp())
    ON CONFLICT (id) DO UPDATE SET seen = $2, heard_at = clock_timestamp())
  SELECT store_id AS id, revocations_version::float8 AS version, ${REVOCATIONS_GONE} AS gone,
    extract(epoch FROM clock_timestamp())::float8 AS time FROM hopgate_meta`;

interface Beat {
  id: string | null;
  version: number;
  gone: boolean;
  time: number;
}

class StoreLost extends Unavailable {
  constructor() {
    super(`The PostgreSQL store was emptied or replaced; ${LOSS_REMEDY}`);
  }
}

/**
 * Keeps one process's view of the revocations. Each round says "I am here" and only then reads, so whoever commits a
 * revocation either finds this replica listed and waits for it, or knows that its next read will see the revocation.
 * Notifications only make that quick; a lost one costs a beat.
 */
export class RevocationFollower {
  /** Is shown the database's time too. */
  readonly clock = new ForwardClock();
  readonly #id = randomUUID();
  #view = new RevocationView();
  #validUntil = -Infinity;
  #isLost = false;
  #stopped = false;
  #notified = false;
  #wake: (() => void) | undefined;
  #running: Promise<void> | undefined;

  constructor(
    private readonly options: pg.ClientConfig,
    private readonly storeId: string,
    private readonly logger: Pick<Logger, "warn" | "info">,
  ) {}

  /** Resolves once the view is first current, or the first attempt has failed. */
  start(): Promise<void> {
    return new Promise((started) => {
      this.#running = this.#run(started);
    });
  }

  refuseIfLost(): void {
    if (this.#isLost) throw new StoreLost();
  }

  view(): RevocationView {
    this.refuseIfLost();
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
      const client = new pg.Client(this.options);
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
        this.#isLost ||= error instanceof StoreLost || codeOf(error) === UNDEFINED_TABLE;
        if (!failing) this.logger.warn({ cause: messageOf(error) }, "the store cannot be used");
        failing = true;
        started();
      }
      client.connection.stream.destroy();
      if (failing) await sleep(BEAT_MS);
    }
  }

  async #follow(client: pg.Client, onCurrent: () => void): Promise<void> {
    // The server may have been restored from a backup meanwhile, and then all is read afresh.
    const goesOn = await this.#hasLastChange(client);
    const view = goesOn ? this.#view : new RevocationView();
    const unseen = new Map((goesOn ? [] : this.#view.list()).map((revocation) => [revocation.id, revocation]));

    while (!this.#stopped) {
      this.#notified = false;
      const sentAt = performance.now();
      const reported = this.#view === view ? view.version : 0;
      const [beat] = (await client.query<Beat>(BEAT, [this.#id, reported])).rows;
      if (beat?.id !== this.storeId || beat.gone) throw new StoreLost();
      if (beat.version < view.version) throw new Error("its revocations have gone back to an earlier state");
      this.clock.observe(beat.time);
      const { rows } = await client.query<RevocationRow>(
        `SELECT version::float8, id, body FROM hopgate_revocations r WHERE r.version > $1 ORDER BY r.version LIMIT ${PAGE}`,
        [view.version],
      );
      view.apply(rows);
      for (const { id } of rows) unseen.delete(id);
      if (rows.length === PAGE) continue;
      if (unseen.size > 0) {
        await this.#putBack(client, [...unseen.values()]);
        continue;
      }
      this.#view = view;
      this.#validUntil = sentAt + LEASE_MS;
      this.#isLost = false;
      onCurrent();
      if (reported === view.version) await this.#rest();
    }
    this.#validUntil = -Infinity;
    await client.query("DELETE FROM hopgate_replicas WHERE id = $1", [this.#id]);
  }

  /** Versions commit in order, so a database that has the view's last change under the same version has all before it. */
  async #hasLastChange(client: pg.Client): Promise<boolean> {
    const query = "SELECT 1 FROM hopgate_revocations WHERE id = $1 AND version = $2";
    return (await client.query(query, [this.#view.lastId ?? "", this.#view.version])).rowCount === 1;
  }

  /** A lifted revocation keeps its row, so one that has none was lost, as by a restore or a failover. */
  async #putBack(client: pg.Client, lost: Revocation[]): Promise<void> {
    await client.query("BEGIN");
    const count = await insertMissing(
      client,
      lost.map((revocation) => ({ id: revocation.id, client: revocation.client, body: JSON.stringify(revocation) })),
    );
    await client.query("COMMIT");
    if (count > 0) this.logger.warn({ count }, "the store had lost revocations, and they are put back");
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
