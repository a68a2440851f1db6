// Short names for writing a JSON Schema that is also a TypeScript type.
import {
  Null,
  Union,
  Unsafe as raw,
  type Static,
  type TNull,
  type TSchema,
  type TUnion,
  type TUnsafe,
} from "@sinclair/typebox";

export {
  Array as list,
  Boolean as flag,
  Integer as whole,
  Number as number,
  Object as object,
  Optional as optional,
  String as text,
  Unknown as anything,
} from "@sinclair/typebox";
export { raw };

export const closed = { additionalProperties: false };

export const orNull = <T extends TSchema>(schema: T): TUnion<[T, TNull]> => Union([schema, Null()]);

export const oneOf = <const T extends string | number>(values: readonly T[], options: object = {}): TUnsafe<T> =>
  raw<T>({ enum: values, ...options });

export const mapOf = <T extends TSchema>(value: T, options: object = {}): TUnsafe<Record<string, Static<T>>> =>
  raw({ type: "object", additionalProperties: value, ...options });
