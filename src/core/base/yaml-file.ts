import type { Static, TSchema } from "@sinclair/typebox";
import { Ajv } from "ajv";
import { isNode } from "yaml";
import { InputError, listFaults } from "./errors.js";
import { AJV_OPTIONS, describeSchemaErrors, formatPath, type Path, type Problem } from "./schema-errors.js";
import { MAX_LISTED_FAULTS, readYaml } from "./yaml.js";

const ajv = new Ajv({ ...AJV_OPTIONS, allErrors: true, useDefaults: true });

export interface YamlFile<T> {
  /** Of type T only where `problems` has nothing to say. Defaults are filled in. */
  value: T;
  problems: Problem[];
  /** Throws `problems` as one error, each with its line, if there are any. */
  refuse(problems: Problem[]): void;
}

/** Reads YAML, and so JSON, against a schema. */
export function parseYaml<Schema extends TSchema>(
  name: string,
  text: string,
  schema: Schema,
): YamlFile<Static<Schema>> {
  const { document, value, at } = readYaml(name, text);
  const offsetOf = (path: Path): number => {
    const node: unknown = document.getIn(path, true);
    if (isNode(node)) return node.range?.[0] ?? 0;
    return path.length > 0 ? offsetOf(path.slice(0, -1)) : 0;
  };
  const validate = ajv.compile(schema);
  return {
    value,
    problems: validate(value) ? [] : describeSchemaErrors(validate.errors ?? []),
    refuse(problems) {
      const located = problems
        .slice(0, MAX_LISTED_FAULTS)
        .map((problem) => ({ ...problem, offset: offsetOf(problem.path) }))
        .sort((a, b) => a.offset - b.offset);
      const lines = located.map(
        ({ offset, path, message }) => `${at(offset)}: ${formatPath(path) || "the file"} ${message}`,
      );
      if (lines.length > 0) throw new InputError(listFaults(lines, problems.length));
    },
  };
}
