import { Ajv2020, type ValidateFunction } from "ajv/dist/2020.js";
import { InputError } from "../base/errors.js";
import { packagePath, readText } from "../base/files.js";
import { AJV_OPTIONS, describeSchemaErrors, formatPath } from "../base/schema-errors.js";
import type { components, operations } from "./generated.js";

type Schemas = components["schemas"];
type Query<Id extends keyof operations> = NonNullable<operations[Id]["parameters"]["query"]>;

interface Operation {
  operationId: string;
  parameters?: { name: string; in: string; schema: object }[];
}

// The build writes it from openapi.yaml, which would take a seventh of the service's start to parse.
const definition = JSON.parse(readText(packagePath("dist/core/api/openapi.json"))) as {
  paths: Record<string, Record<string, Operation>>;
};
const bodies = new Ajv2020(AJV_OPTIONS).addSchema(definition, "api");
const queries = new Ajv2020({ ...AJV_OPTIONS, coerceTypes: true });

function checker<T>(ajv: Ajv2020, schema: object, subject: string): (value: unknown) => T {
  let validate: ValidateFunction<T> | undefined;
  return (value) => {
    validate ??= ajv.compile<T>(schema);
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
