import { InputError } from "../core/base/errors.js";
import { readText } from "../core/base/files.js";
import { Connection, type ConnectionOptions } from "../sdk/client/connection.js";
import { parseListen, urlOf } from "../core/listen/address.js";
import type { Role } from "../service/trust/clients.js";
import { requireConfigPath, type ConfigOption } from "./inputs.js";
import { OneShotHttp } from "./one-shot-http.js";

export interface ServiceOptions extends ConfigOption {
  url?: string;
  tokenFile?: string;
  ca?: string;
}

/** The service and a token for it, from the options, the environment or the configuration. That is read only if needed. */
export async function findService(
  options: ServiceOptions,
  role: Role | Role[],
  /** A client of this agent's own comes before one that acts for many. */
  agent?: string,
): Promise<ConnectionOptions & { secretVariables?: string[] }> {
  const given = options.tokenFile === undefined ? process.env.HOPGATE_TOKEN : readText(options.tokenFile);
  const access =
    options.url === undefined || given === undefined
      ? (await import("./service-access.js")).readServiceAccess(requireConfigPath(options))
      : undefined;
  const wanted = [role].flat();
  const fit = wanted.flatMap((one) => access?.tokenFiles.filter(({ roles }) => roles.includes(one)) ?? []);
  const file = (fit.find(({ actsFor }) => agent !== undefined && actsFor.includes(agent)) ?? fit[0])?.path;
  const token = given ?? (file === undefined ? undefined : readText(file));
  if (token === undefined)
    throw new InputError(
      `this needs the token of a client with the role ${wanted.join(" or ")}; give --token-file, or set HOPGATE_TOKEN`,
    );
  const url =
    options.url ??
    urlOf(parseListen(process.env.HOPGATE_LISTEN ?? access?.listen ?? ""), access?.certificateFile !== undefined);
  const caFile = options.ca ?? (options.url === undefined ? access?.certificateFile : undefined);
  const ca = caFile === undefined ? undefined : readText(caFile);
  return { url, token, timeoutMs: 15_000, ca, secretVariables: access?.secretVariables };
}

/** One request to the service. */
export async function call<T>(
  options: ServiceOptions,
  role: Role | Role[],
  isAnswer: (answer: unknown) => boolean,
  ...request: Parameters<Connection["call"]>
): Promise<T> {
  const service = await findService(options, role);
  const answer = await new Connection(service, OneShotHttp).call(...request);
  // Whatever else listens at a wrong URL may well answer 200.
  if (!isAnswer(answer)) throw new InputError(`${service.url} did not answer as hopgate does; check --url`);
  return answer as T;
}
