import { Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../core/base/errors.js";
import { packagePath, readJson } from "../core/base/files.js";
import { print, type Outcome } from "./output.js";

type Handler = (options: never, ...operands: string[]) => Outcome | Promise<Outcome>;

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function positive(value: string): number {
  if (!/^[1-9]\d{0,14}$/.test(value)) throw new InvalidArgumentError("It must be a whole number, 1 or more.");
  return Number(value);
}

/** Commander keeps the last of two values, so `revoke --grantee A --grantee B` would spare A and say "Revoked". */
function refuseRepeatedOptions(command: Command): void {
  for (const option of command.options.filter(({ required, parseArg }) => required && parseArg !== repeated)) {
    let given = false;
    command.on(`option:${option.name()}`, () => {
      if (given)
        throw new InputError(`${option.long} is given twice, and takes one value; run the command once for each`);
      given = true;
    });
  }
  for (const subcommand of command.commands) refuseRepeatedOptions(subcommand);
}

/** Each command's code is loaded when it runs, so that none pays for another's libraries. */
function define(parent: Command, usage: string, description: string, load: () => Promise<Handler>): Command {
  const command = parent.command(usage).description(description).option("--json", "print JSON");
  return command.action(async () => {
    const options = command.opts<{ json?: true }>();
    print(await (await load())(options as never, ...command.args), options.json === true);
  });
}

const withConfig = (command: Command): Command =>
  command.addOption(
    new Option("-c, --config <file>", "the configuration").env("HOPGATE_CONFIG").default("hopgate.yaml"),
  );

const withCredentials = (command: Command): Command =>
  command
    .option(
      "--token-file <file>",
      "a client's token; otherwise HOPGATE_TOKEN, or the first fit client of the configuration",
    )
    .option("--ca <file>", "a PEM certificate to trust for the service");

const withService = (command: Command): Command =>
  withCredentials(
    withConfig(command).addOption(
      new Option("--url <url>", "the service, if not the configuration's").env("HOPGATE_URL"),
    ),
  );

const withGrant = (command: Command): Command =>
  command
    .requiredOption("--key <file>", "the signer's private key: JWK or PEM")
    .requiredOption("--to <id>", "the agent to grant to")
    .requiredOption("--to-key <file>", "that agent's public key")
    .option("--card <file>", "that agent's Agent Card, as served")
    .option("--scope <scope>", "a scope to grant; repeat for more", repeated)
    .option("--constraint <json>", 'a bound, such as {"key":"max_rows","max":100}; repeat for more', repeated)
    .option("--ctx <name=value>", "context to pin; repeat for more", repeated)
    .option("--ttl <seconds>", "how long the token lasts", positive)
    .option("--max-depth <tokens>", "the most tokens that the chain may have", positive)
    .option("-o, --out <file>", "write the chain here, not to standard output");

function addTokenCommands(program: Command): void {
  define(program, "keygen", "make a key pair", async () => (await import("./mint.js")).keygen)
    .addOption(new Option("--alg <name>", "the algorithm").choices(["Ed25519", "ES256", "RS256"]).default("Ed25519"))
    .requiredOption("-o, --out <file>", "where the private key goes; the public key goes beside it, as NAME.pub.json");
  withGrant(define(program, "issue", "sign the root of a chain", async () => (await import("./mint.js")).issueRoot))
    .requiredOption("--issuer <iss>", "the issuer, as the configuration names it")
    .requiredOption("--principal <sub>", "who is accountable");
  withConfig(
    withGrant(
      define(
        program,
        "delegate <chain>",
        "sign the next token of a chain; refuses to widen it",
        async () => (await import("./mint.js")).delegateChild,
      ),
    ),
  );
  withConfig(
    define(
      program,
      "verify <chain>",
      "check a chain offline, without revocations or a task",
      async () => (await import("./verify.js")).verify,
    ),
  )
    .option("--at <time>", "check it as of this time: Unix seconds or ISO 8601")
    .option("--audience <id>", "whom it must be addressed to");
}

function addServiceCommands(program: Command): void {
  const selectors = ["issuer", "grantee", "principal", "jti", "key", "scope"];
  withService(
    define(
      program,
      "decide <file>",
      "ask the service about a request, or about a chain with --scope",
      async () => (await import("./remote.js")).decide,
    ),
  )
    .option("--scope <scope>", "with a chain: the action")
    .option("--resource <path or url>", "with a chain: what it acts on")
    .addOption(new Option("--as <reading>", "with a chain: how a path is read").choices(["path", "entry", "pattern"]))
    .option("--args <json>", 'with a chain: its arguments, such as {"rows":10}')
    .option("--context <name=value>", "with a chain: the task's context; repeat for more", repeated)
    .option("--audience <id>", "with a chain: the audience, if not its last holder");
  withService(
    define(
      program,
      "revoke",
      "revoke every token that matches all the options given",
      async () => (await import("./remote.js")).revoke,
    ),
  )
    .option("--issuer <iss>", "who signed the token; a trailing * makes any of these three a prefix")
    .option("--grantee <id>", "whom it is granted to")
    .option("--principal <sub>", "who is accountable for it")
    .option("--jti <id>", "its id; needs --issuer")
    .option("--key <thumbprint>", "a key that signed it or that it is bound to")
    .option("--scope <scope>", "only tokens that have this scope, or a part of it")
    .option("--reason <text>", "for the record")
    .option("--allow-reissue", "spare the tokens issued from now on")
    .option("--exact", "take a name as it is, though it looks like a slip")
    .addOption(
      new Option("--decision <id>", "the whole request that this decision is part of, by its root").conflicts([
        "list",
        "lift",
        ...selectors.filter((name) => name !== "reason"),
      ]),
    )
    .addOption(new Option("--list", "list the revocations in force").conflicts(["lift", ...selectors]))
    .addOption(new Option("--lift <id>", "lift a revocation").conflicts(selectors));
  const store = program.command("store").description("manage the live state");
  withConfig(
    define(
      store,
      "move",
      "copy the embedded store into the configuration's PostgreSQL store",
      async () => (await import("./store.js")).move,
    ),
  );
  withConfig(
    define(
      store,
      "reset",
      "accept that the store was lost, and go on with the one that is there, or an empty one",
      async () => (await import("./store.js")).reset,
    ),
  ).option("--yes", "accept the loss");
}

function addCardCommands(card: Command): void {
  define(card, "sign <card>", "sign an Agent Card", async () => (await import("./card.js")).sign)
    .requiredOption("--key <file>", "the private key: JWK or PEM")
    .option("--x5c <file>", "the key's PEM certificates, leaf first, to put in the signature")
    .option("-o, --out <file>", "write the card here, not to standard output");
  define(
    card,
    "digest <card>",
    "print the digest by which a token pins a card",
    async () => (await import("./card.js")).digest,
  );
  withConfig(
    define(
      card,
      "check <url>",
      "fetch an agent's card, connect to its endpoints, and report each check",
      async () => (await import("./card.js")).check,
    ),
  ).option("--principal <id>", "whom you expect there");
}

function addPolicyCommands(policy: Command): void {
  withConfig(
    define(
      policy,
      "check [dir]",
      "compile a policy directory, and look for rules that could never fire",
      async () => (await import("./policy.js")).check,
    ),
  );
  withConfig(
    define(
      policy,
      "test [dir]",
      "check it, and run its own Rego tests and YAML cases",
      async () => (await import("./policy.js")).test,
    ),
  );
  withConfig(
    define(
      policy,
      "build [dir]",
      "test it, and write a bundle that a server without opa can load",
      async () => (await import("./policy.js")).build,
    ),
  )
    .option("-o, --out <file>", "the bundle", "policy.bundle.json")
    .option("--key <file>", "the private key to sign it with");
}

function addAuditCommands(audit: Command): void {
  const withLog = (command: Command): Command =>
    withConfig(command).option(
      "--state-dir <dir>",
      "a copy of the state directory, in place of the configuration's; repeat for more",
      repeated,
    );
  const withLogOrService = (command: Command): Command =>
    withCredentials(withLog(command)).addOption(
      new Option("--url <url>", "ask this service, in place of reading files").conflicts("stateDir"),
    );
  withLog(
    define(
      audit,
      "verify",
      "check the log's hash chains, checkpoints and tokens",
      async () => (await import("./audit.js")).verify,
    ),
  )
    .option("--key <file>", "the log's public key, if you keep it apart from the log; repeat for more", repeated)
    .option("--checkpoint <file>", "checkpoints kept elsewhere, to show truncation; repeat for more", repeated);
  withLog(
    define(
      audit,
      "checkpoint",
      "print each worker's latest checkpoint, to keep elsewhere",
      async () => (await import("./audit.js")).checkpoint,
    ),
  );
  withLog(
    define(
      audit,
      "replay",
      "judge each decision again, and list those that would change",
      async () => (await import("./replay.js")).replay,
    ),
  ).option("--policy-dir <dir>", "the policy to try, in place of the configuration's");
  withConfig(
    define(
      audit,
      "archive",
      "move old files out of the log, so that both they and the rest verify",
      async () => (await import("./audit.js")).archive,
    ),
  )
    .requiredOption("--before <time>", "the files last written before this: Unix seconds or ISO 8601")
    .requiredOption("--to <dir>", "a new directory, or an earlier archive of this log");
  withConfig(
    define(
      audit,
      "hop <id>",
      "check one hop, named by a decision's id or its token's, from both sides' logs",
      async () => (await import("./audit.js")).hop,
    ),
  )
    .option("--sender <dir>", "the sender's state directory")
    .option("--receiver <dir>", "the receiver's state directory");
  withLogOrService(define(audit, "show <id>", "explain one decision", async () => (await import("./browse.js")).show));
  withLogOrService(
    define(audit, "search", "list decisions, newest first", async () => (await import("./browse.js")).search),
  )
    .option("--since <time>", "Unix seconds or ISO 8601")
    .option("--until <time>", "Unix seconds or ISO 8601")
    .option("--principal <sub>", "who is accountable")
    .option("--agent <id>", "the holder of any token of the chain")
    .option("--task <id>", "the task's id")
    .option("--code <code>", "the code of any reason, alone or as gate/code")
    .option("--warning <code>", "the code of any warning")
    .option("--root <hash>", "one request, through all its agents; audit show prints it")
    .option("--trace <id>", "a W3C trace id")
    .addOption(new Option("--decision <outcome>", "only these").choices(["allow", "deny", "observed"]))
    .option("--limit <count>", "how many", positive, 50)
    .option("--cursor <next>", "continue after an earlier page");
}

function addApprovalCommands(approvals: Command): void {
  withService(
    define(approvals, "list", "show the pending approvals", async () => (await import("./approvals.js")).list),
  );
  for (const answer of ["approve", "reject"] as const)
    withService(
      define(approvals, `${answer} <id>`, `${answer} a call`, async () => (await import("./approvals.js"))[answer]),
    ).option("--note <text>", "for the record");
}

function addMcpCommands(mcp: Command): void {
  const withServer = (command: Command, timeoutSeconds: number): Command =>
    command
      .option("--upstream <url>", "a Streamable HTTP server, in place of a command")
      .option("--headers-file <file>", "Name: value lines to send to it")
      .option("--timeout <seconds>", "how long the server may be silent about a request", positive, timeoutSeconds);
  withService(
    withServer(
      define(
        mcp,
        "proxy [command...]",
        "serve MCP on standard input and output, guarding the server whose command follows --",
        async () => (await import("./mcp.js")).proxy,
      ),
      300,
    ),
  )
    .requiredOption("--tools <map>", "what each tool does: a file, or filesystem for the official filesystem server")
    .requiredOption("--chain <file>", "the chain that every call is under; read again when it changes")
    .option("--context <name=value>", "the task's context; repeat for more", repeated)
    .option("--wait-for-approval <seconds>", "hold a call that needs approval for this long", positive)
    .option("--filesystem-root <dir>", "resolve paths here, as an enforcer; repeat for more", repeated);
  withServer(
    define(
      mcp,
      "map [command...]",
      "print a draft map of the tools of the server whose command follows --",
      async () => (await import("./mcp.js")).map,
    ),
    60,
  );
}

export function createProgram(): Command {
  const { version } = readJson(packagePath("package.json")) as { version: string };
  const program = new Command("hopgate")
    .description("Policy decisions for AI agents that delegate work to each other.")
    .version(version)
    .exitOverride();
  program
    .showHelpAfterError("(--help lists the options)")
    .addHelpText("after", "\nExit status: 0 yes, 1 no, 2 could not run. A file named - is standard input.");
  define(
    program,
    "init [dir]",
    "write a configuration, with keys and client tokens",
    async () => (await import("./init.js")).init,
  );
  withConfig(define(program, "serve", "run the service", async () => (await import("./serve.js")).serve)).addOption(
    new Option("--listen <host:port>", "in place of the configuration's").env("HOPGATE_LISTEN"),
  );
  define(
    program,
    "sidecar",
    "guard an agent in any language, unchanged",
    async () => (await import("./sidecar.js")).sidecar,
  ).option("-c, --config <file>", "the sidecar's configuration", "sidecar.yaml");
  withConfig(
    define(
      program.command("agent").description("manage the agents of the configuration"),
      "add <id>",
      "give an agent a key pair, a client and an entry in agents",
      async () => (await import("./agent.js")).add,
    ),
  )
    .option("--name <name>", "for its files and its client; the id's last segment unless given")
    .option("--key <file>", "a key that the agent has already: JWK or PEM, of which only the public half is kept");
  addTokenCommands(program);
  addServiceCommands(program);
  addCardCommands(program.command("card").description("sign and check Agent Cards"));
  addApprovalCommands(program.command("approvals").description("answer the calls that wait for a person"));
  addMcpCommands(program.command("mcp").description("guard an MCP server"));
  addPolicyCommands(program.command("policy").description("check, test and build a policy"));
  addAuditCommands(program.command("audit").description("verify, replay and search the decision log"));
  refuseRepeatedOptions(program);
  return program;
}
