import { Ajv2020 } from "ajv/dist/2020.js";
import { parse } from "yaml";
import { InputError } from "../base/errors.js";
import { packagePath, readText } from "../base/files.js";
import { describeSchemaErrors, formatPath } from "../base/schema-errors.js";
import type { components, operations } from "./generated.js";

type Schemas = components["schemas"];
type Query<Id extends keyof operations> = NonNullable<operations[Id]["parameters"]["query"]>;

interface Operation {
  operationId: string;
  parameters?: { name: string; in: string; schema: object }[];
}

const definition = parse(readText(packagePath("openapi.yaml"))) as { paths: Record<string, Record<string, Operation>> };
const OPTIONS = { strict: false, verbose: true, validateSchema: false, meta: false };
const bodies = new Ajv2020(OPTIONS).addSchema(definition, "api");
const queries = new Ajv2020({ ...OPTIONS, coerceTypes: true });

function checker<T>(ajv: Ajv2020, schema: object, subject: string): (value: unknown) => T {
  const validate = ajv.compile<T>(schema);
  return (value) => {
    if (validate(value)) return value;
    const problems = describeSchemaErrors(validate.errors ?? []);
    throw new InputError(problems.map(({ path, message }) => `${formatPath(path) || subject} ${message}`).join("; "));
  };
}

/** Returns a function that gives its argument back typed, or throws an error that names the member at fault. */
export function schemaChecker<Name extends keyof Schemas>(name: Name): (value: unknown) => Schemas[Name] {
  return checker(bodies, { $ref: `api#/components/schemas/${name}` }, "the request");
}

/** The same for an operation's query parameters. */
export function queryChecker<Id extends keyof operations>(id: Id): (value: unknown) => Query<Id> {
  const operation = Object.values(definition.paths)
    .flatMap((path) => Object.values(path))
    .find(({ operationId }) => operationId === id);
  const properties = Object.fromEntries((operation?.parameters ?? []).map(({ name, schema }) => [name, schema]));
  return checker(queries, { type: "object", additionalProperties: false, properties }, "the query");
}
