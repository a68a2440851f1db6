import { writeSync } from "node:fs";
import { workerData } from "node:worker_threads";

const { missed, limit, beatMs } = workerData as { missed: Int32Array; limit: number; beatMs: number };

setInterval(() => {
  if (Atomics.add(missed, 0, 1) < limit) return;
  const line = {
    level: "fatal",
    time: new Date().toISOString(),
    pid: process.pid,
    msg: "the service is stuck, perhaps on a mount that hangs, and ends",
  };
  try {
    writeSync(2, `${JSON.stringify(line)}\n`);
  } finally {
    process.kill(process.pid, "SIGKILL");
  }
}, beatMs);
