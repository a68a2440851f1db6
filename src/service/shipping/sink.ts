import { existsSync, mkdirSync } from "node:fs";
import { rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../../core/base/errors.js";
import { readJson } from "../../core/base/files.js";
import { readHeadersFile } from "../../core/base/headers-file.js";
import { isRecord } from "../../core/base/json.js";
import type { LogConfig } from "../audit/config.js";
import { logFile, type LogFile } from "../audit/format.js";
import type { Block } from "../audit/lines.js";
import type { Destination } from "./shipper.js";

const TIMEOUT_MS = 15_000;
const VERSION = 1;

export interface SinkTarget {
  url: string;
  headers: Record<string, string>;
}

export function readSinkTarget({ sink }: LogConfig): SinkTarget | undefined {
  return sink && { url: sink.url, headers: sink.headers_file === undefined ? {} : readHeadersFile(sink.headers_file) };
}

/** Posts the log's lines as they are. How far it has come is kept in `state_dir`, in one file for each worker. */
export class Sink implements Destination {
  readonly name = "sink";
  readonly chunkBytes = 512 << 10;
  readonly #directory: string;

  constructor(
    public target: SinkTarget,
    stateDir: string,
  ) {
    this.#directory = join(stateDir, "sink");
  }

  received(files: readonly LogFile[]): Promise<Map<string, number>> {
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    const places = new Map(
      [...new Set(files.map(({ worker }) => worker))].map((worker) => [worker, this.#placeOf(worker)]),
    );
    const sizeOf = ({ name, worker, number }: LogFile): number => {
      const place = places.get(worker);
      // A log that was moved away and begun again has other files under the same numbers.
      if (!place || !files.some((file) => file.name === place.file.name)) return 0;
      if (name === place.file.name) return place.size;
      return number < place.file.number ? Infinity : 0;
    };
    return Promise.resolve(new Map(files.map((file) => [file.name, sizeOf(file)])));
  }

  async deliver(file: LogFile, { bytes, offset }: Block): Promise<void> {
    const response = await fetch(this.target.url, {
      method: "POST",
      headers: { ...this.target.headers, "content-type": "application/x-ndjson" },
      body: bytes as Buffer<ArrayBuffer>,
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`it answered HTTP ${response.status}`);
    // It is not synced: after a power cut, some records are sent again.
    const path = this.#pathOf(file.worker);
    await writeFile(`${path}.new`, JSON.stringify({ version: VERSION, file: file.name, size: offset + bytes.length }), {
      mode: 0o600,
    });
    await rename(`${path}.new`, path);
  }

  #pathOf(worker: number): string {
    return join(this.#directory, `${worker}.json`);
  }

  /** Undefined if it is missing or cannot be read, and then all is sent again. */
  #placeOf(worker: number): { file: LogFile; size: number } | undefined {
    const path = this.#pathOf(worker);
    try {
      const place = existsSync(path) ? readJson(path) : undefined;
      if (!isRecord(place) || place.version !== VERSION || typeof place.size !== "number") return undefined;
      const file = logFile("", String(place.file));
      return file && { file, size: place.size };
    } catch (error) {
      if (error instanceof InputError) return undefined;
      throw error;
    }
  }
}
