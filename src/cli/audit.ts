import { InputError, withSubject } from "../core/base/errors.js";
import { readText } from "../core/base/files.js";
import { parseTime } from "../core/base/time.js";
import { hasKey } from "../core/keys/key-source.js";
import { readVerifyingKeys } from "../core/keys/parse-keys.js";
import { archiveLog } from "../service/audit/archive.js";
import { FileLogReader } from "../service/audit/file-reader.js";
import { listLogFiles, logDirectory } from "../service/audit/format.js";
import { auditHop, type PartyLog } from "../service/audit/hop.js";
import { publicLogKeyPath } from "../service/audit/log-key.js";
import { tailOf } from "../service/audit/resume.js";
import { findTampering, verifyLogs } from "../service/audit/verify.js";
import { openIssuers } from "../service/trust/issuers.js";
import { optionalConfig, requireConfig, type ConfigOption } from "./inputs.js";
import { logDirectoriesOf, stateDirsOf, withProgress, type LogOptions } from "./log-source.js";
import { count, paint, printable, statusLine, warnings, type Outcome } from "./output.js";

/** From what `audit checkpoint` printed, or from lines of the service's own log. */
function readCheckpoints(path: string): string[] {
  const found = readText(path).match(/eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+/g);
  if (!found) throw new InputError(`${path} holds no checkpoint; save the output of hopgate audit checkpoint`);
  return found;
}

export async function verify(options: LogOptions & { key?: string[]; checkpoint?: string[] }): Promise<Outcome> {
  const logs = (await stateDirsOf(options)).map((stateDir) => ({
    directory: logDirectory(stateDir),
    keys: (options.key ?? [publicLogKeyPath(stateDir)]).flatMap(readVerifyingKeys),
  }));
  const checkpoints = options.checkpoint?.flatMap(readCheckpoints);
  const report = await withProgress(
    logs.map(({ directory }) => directory),
    (onProgress) => verifyLogs(logs, { checkpoints, onProgress }),
  );

  const config = await optionalConfig(options);
  const issuers = config && (await openIssuers(config, warnings));
  const issuerKeys = report.issuer_keys.map((key) => ({
    ...key,
    configured: hasKey(issuers?.get(key.iss)?.keys, key.thumbprint),
  }));
  const notes = [
    ...report.torn.map((name) => `${name} ends in a torn line, as a crash leaves it; that decision was never answered`),
    ...report.set_aside.map(
      (name) => `${name} holds a batch that a crash cut short; it was never answered, and is no part of the log`,
    ),
    ...(report.unchecked_tokens > 0
      ? [`${count(report.unchecked_tokens, "token")} cannot be checked with public keys (HS256, or bearer tokens)`]
      : []),
    ...issuerKeys
      .filter(({ configured }) => !configured)
      .map(
        ({ iss, thumbprint }) =>
          `tokens are signed with ${thumbprint}, which the configuration does not have as a key of ${iss}`,
      ),
    ...(checkpoints ? [] : ["records cut from the end show only against a checkpoint kept elsewhere (--checkpoint)"]),
  ];
  const summary = `${count(report.decisions, "decision")} in ${count(report.files, "file")}`;
  return {
    yes: report.valid,
    json: { ...report, issuer_keys: issuerKeys },
    lines: [
      `${report.valid ? paint("green", "VALID") : paint("red", "INVALID")}  ${summary}`,
      ...report.problems.map((problem) => `  ${printable(problem)}`),
      ...notes.map((note) => `  note: ${printable(note)}`),
    ],
  };
}

export async function checkpoint(options: LogOptions): Promise<Outcome> {
  const latest = new Map<string, string>();
  for (const directory of await logDirectoriesOf(options)) {
    for (const file of listLogFiles(directory).reverse()) {
      const worker = `${file.worker} ${directory}`;
      const jws = latest.has(worker) ? undefined : (await tailOf(file)).checkpoint;
      if (jws !== undefined) latest.set(worker, jws);
    }
  }
  return {
    yes: latest.size > 0,
    json: { checkpoints: [...latest.values()] },
    lines: [...latest.values()].map(printable),
  };
}

export async function archive(options: ConfigOption & { before: string; to: string }): Promise<Outcome> {
  const before = withSubject("--before", () => parseTime(options.before));
  const { state_dir: stateDir } = await requireConfig(options);
  await logDirectoriesOf({ ...options, stateDir: [stateDir] });
  const files = await archiveLog(stateDir, options.to, before);
  return {
    yes: true,
    json: { archived: files.map(({ name }) => `${name}.jsonl`) },
    lines: [
      files.length > 0
        ? printable(`Moved ${count(files.length, "file")} to ${options.to}.`)
        : "No closed file is that old.",
    ],
  };
}

function partyLog(stateDir: string): PartyLog {
  const log = { directory: logDirectory(stateDir), keys: readVerifyingKeys(publicLogKeyPath(stateDir)) };
  return { records: new FileLogReader([log.directory]), findTampering: (id) => findTampering(log, id) };
}

export async function hop(
  options: ConfigOption & { sender?: string; receiver?: string },
  subject: string,
): Promise<Outcome> {
  const [sender, receiver] = [options.sender, options.receiver].map((stateDir) =>
    stateDir === undefined ? undefined : partyLog(stateDir),
  );
  if (!sender && !receiver)
    throw new InputError("give the state directory of the sender, the receiver or both, with --sender and --receiver");
  const issuers = await openIssuers(await requireConfig(options), warnings);
  const directories = [options.sender, options.receiver].filter((stateDir) => stateDir !== undefined).map(logDirectory);
  const report = await withProgress(directories, (onProgress) =>
    auditHop({ subject, sender, receiver, issuers, onProgress }),
  );
  const heading = paint(
    ({ pass: "green", fail: "red", incomplete: "yellow" } as const)[report.result],
    report.result.toUpperCase(),
  );
  return {
    yes: report.result === "pass",
    json: report,
    lines: [
      `${heading}  token ${printable(report.token)}`,
      ...report.checks.map(({ check, status, detail }) => statusLine(status, `${check}: ${detail}`)),
    ],
  };
}
