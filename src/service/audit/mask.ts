import type { Action, Constraint, Context, Hop, Reason, Verdict } from "../../core/api/types.js";
import type { Token } from "../../core/chain/token.js";
import type { Facts, Question } from "../../core/facts/question.js";
import type { Resolution } from "../../core/facts/resolution.js";
import { toConstraint } from "../../core/grant/constraint.js";
import { actionForm } from "../../core/grant/scope.js";
import { quoteMasker } from "./mask-quotes.js";
import { MASKED, ValueMasker } from "./mask-values.js";
import { SecretNames } from "./secret-names.js";

/** What is stored of a decision, beside its chain. */
export interface Judged {
  question: Question;
  verdict: Verdict;
  facts?: Facts;
}

/** A rule can build its code from the request, but a short secret would only garble an honest one. */
const MIN_SECRET_IN_CODE = 8;

/** Takes the credentials out of a decision that has been judged on their real values. */
export class Masker {
  readonly #names: SecretNames;

  constructor(moreNames: readonly string[]) {
    this.#names = new SecretNames(moreNames);
  }

  /** A token's grant, for showing. */
  maskHop(hop: Hop): Hop {
    const values = new ValueMasker(this.#names);
    return { ...hop, ctx: values.value(hop.ctx), constraints: this.#maskLists(hop.constraints, values) };
  }

  /** The same object if it has none. */
  mask(judged: Judged, tokens: readonly Token[]): Judged {
    const { question, verdict, facts } = judged;
    const values = new ValueMasker(this.#names);
    const id = values.value(question.task.id);
    const audience = values.text(question.audience);
    const url = values.value(facts?.target?.url);
    const targetUrl = values.value(question.target_url);
    const context = values.value(question.task.context);
    const actions = maskActions(question.task.actions, values);
    const { narrow } = question;
    const narrowed = narrow?.constraints && this.#maskLists(narrow.constraints, values);
    const effective = verdict.effective && this.#maskLists(verdict.effective.constraints, values);
    // A reason may quote what a token pins or lists.
    for (const token of verdict.allow && !verdict.warnings && !verdict.needs_approval ? [] : tokens) {
      values.value(token.principalClaims);
      values.value(token.ctx);
      this.#maskLists(token.constraints.map(toConstraint), values);
    }
    if (values.secrets.length === 0) return judged;

    const maskQuotes = quoteMasker(values.secrets);
    const inCodes = values.secrets.filter((secret) => secret.length >= MIN_SECRET_IN_CODE);
    const maskCode = (code: string): string => (inCodes.some((secret) => code.includes(secret)) ? MASKED : code);
    const maskReason = ({ code, message, ...reason }: Reason): Reason => ({
      code: reason.gate === "site" ? maskCode(code) : code,
      ...reason,
      message: maskQuotes(message),
    });
    const hidden = question.task.actions.map((action, index) => resolvesToSecret(action, actions[index], context));
    const maskPaths = (paths: string[], index: number): string[] => (hidden[index] ? [MASKED] : paths);
    const maskResolution = (resolution: Resolution, index: number): Resolution => {
      const problem = resolution.problem && maskQuotes(resolution.problem);
      return hidden[index]
        ? { form: resolution.form, named: MASKED, reaches: [], problem }
        : { ...resolution, problem };
    };
    return {
      question: {
        ...question,
        audience,
        target_url: targetUrl,
        narrow: narrow && { ...narrow, constraints: narrowed },
        task: {
          id,
          context,
          actions: actions.map((action, index) => ({
            ...action,
            resolved: action.resolved && maskPaths(action.resolved, index),
          })),
        },
      },
      verdict: {
        ...verdict,
        reasons: verdict.reasons.map(maskReason),
        warnings: verdict.warnings?.map((warning) => ({
          ...warning,
          code: maskCode(warning.code),
          message: maskQuotes(warning.message),
        })),
        limits: verdict.limits?.map((limit) => ({ ...limit, code: maskCode(limit.code) })),
        needs_approval: verdict.needs_approval?.map(({ code, message }) => ({
          code: maskCode(code),
          message: maskQuotes(message),
        })),
        marks: verdict.marks?.map(maskCode),
        effective: verdict.effective && { ...verdict.effective, constraints: effective ?? [] },
        resolved: verdict.resolved?.map(maskPaths),
      },
      facts: facts && {
        ...facts,
        resolutions: facts.resolutions.map(maskResolution),
        opens: facts.opens.map(maskPaths),
        marks: facts.marks?.map(maskCode),
        target: facts.target && {
          ...facts.target,
          url: url ?? null,
          card: values.value(facts.target.card),
          attestation: values.value(facts.target.attestation),
        },
      },
    };
  }

  /** A list of the values that a credential may have is a list of credentials. */
  #maskLists(constraints: Constraint[], values: ValueMasker): Constraint[] {
    const listsSecrets = ({ key, at, one_of: list }: Constraint): boolean =>
      Array.isArray(list) &&
      [key, ...(typeof at === "string" ? at.split("/") : [])].some((name) => this.#names.isSecret(name, list[0]));
    if (!constraints.some(listsSecrets)) return constraints;
    return constraints.map((bound) =>
      listsSecrets(bound) ? { ...bound, one_of: [values.hide(bound.one_of)] } : bound,
    );
  }
}

function maskActions(actions: readonly Action[], values: ValueMasker): Action[] {
  // A host may be given with no scheme, and then nothing else marks `user:password@host` as a URL.
  const bareHosts = new Map<unknown, string>();
  for (const { scope, resource } of actions)
    if (resource?.includes("@") && actionForm(scope) === "network" && !resource.includes("://"))
      bareHosts.set(
        resource,
        values.text(resource).replace(/^[^?#]*(?=@)/, (userinfo) => values.userinfo(userinfo)),
      );
  // A tool's arguments have its resources too.
  const maskCopies = (value: unknown): unknown =>
    Array.isArray(value) ? value.map(maskCopies) : (bareHosts.get(value) ?? value);
  return actions.map((action) => {
    const resource = bareHosts.get(action.resource) ?? values.value(action.resource);
    const args = values.value(
      action.args && bareHosts.size > 0
        ? Object.fromEntries(Object.entries(action.args).map(([name, value]) => [name, maskCopies(value)]))
        : action.args,
    );
    return resource === action.resource && args === action.args ? action : { ...action, resource, args };
  });
}

/** The paths or host that the action resolved to would show what was masked. */
function resolvesToSecret({ scope, resource }: Action, masked: Action | undefined, context: Context = {}): boolean {
  if (resource === undefined) return false;
  if (actionForm(scope) === "file" && masked?.resource !== resource) return true;
  return [...resource.matchAll(/\$\{([^{}]*)\}/g)].some(
    ([, name = ""]) => Object.hasOwn(context, name) && context[name]?.includes(MASKED),
  );
}
