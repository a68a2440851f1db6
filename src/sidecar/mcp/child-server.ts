import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf } from "../../core/base/errors.js";
import { MAX_MESSAGE_BYTES, readLines, writeMessage } from "./lines.js";
import { parseServerText, type Upstream, type UpstreamListener } from "./upstream.js";

const STOP_WAIT_MS = 1000;
/** After it exits, for what it wrote. A process that it left behind may hold the pipe open for ever. */
const LAST_OUTPUT_MS = 500;

/** The environment for a server. With the client's token, it could ask for decisions in the agent's name. */
export function withoutCredentials(token: string | undefined, named: string[] = []): NodeJS.ProcessEnv {
  const isCredential = (name: string, value = ""): boolean =>
    /^HOPGATE_/i.test(name) || named.includes(name) || (!!token?.trim() && value.includes(token.trim()));
  return Object.fromEntries(Object.entries(process.env).filter(([name, value]) => !isCredential(name, value)));
}

/** Starts a server that speaks on standard input and output. Its standard error is ours. */
export function startChildServer(
  [program = "", ...args]: readonly string[],
  env: NodeJS.ProcessEnv,
  listener: UpstreamListener,
): Upstream {
  const child = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) =>
      resolve(`cannot be started: ${codeOf(error) === "ENOENT" ? `there is no command ${program}` : messageOf(error)}`),
    );
    child.on("exit", (status, signal) => {
      const cause = signal ? `was ended by ${signal}` : `exited with status ${status}`;
      child.on("close", () => resolve(cause));
      setTimeout(resolve, LAST_OUTPUT_MS, cause).unref();
    });
  });
  let endCause: string | undefined;
  void ended.then((cause) => {
    endCause = cause;
    listener.onEnd(cause);
  });
  // Its exit says more than a broken pipe does.
  child.stdin.on("error", () => undefined);
  readLines(child.stdout, (line) => {
    if (!line) return listener.onGarbage(`wrote a message of more than ${MAX_MESSAGE_BYTES >> 20} MiB`);
    const parsed = parseServerText(line.toString(), line);
    if ("garbage" in parsed) return listener.onGarbage(parsed.garbage);
    listener.onMessage(parsed.message, parsed.line);
  });

  return {
    hasHeaders: false,
    send(message) {
      if (endCause !== undefined) return Promise.reject(new Error(endCause));
      writeMessage(child.stdin, message);
      return Promise.resolve();
    },
    holdUntil(caughtUp) {
      child.stdout.pause();
      void caughtUp.then(() => child.stdout.resume());
    },
    async close() {
      child.stdin.end();
      for (const signal of ["SIGTERM", "SIGKILL"] as const) {
        if (await Promise.race([ended, sleep(STOP_WAIT_MS, undefined, { ref: false })])) return;
        child.kill(signal);
      }
      await ended;
    },
  };
}
