import { InputError } from "../base/errors.js";

/** The segments of an absolute path, without empty ones and `.`. `..` is refused: a symlink changes what it means. */
export function segmentsOf(path: string): string[] {
  if (!path.startsWith("/")) throw new InputError("it is not an absolute path");
  if (path.includes("\0")) throw new InputError("it has a NUL");
  const segments = path.split("/").filter((segment) => segment !== "" && segment !== ".");
  if (segments.includes("..")) throw new InputError('it has a ".." segment; name the path directly');
  return segments;
}

export function pathOf(segments: readonly string[]): string {
  return `/${segments.join("/")}`;
}

export function isNormalPath(path: string): boolean {
  return path === "/" || (path.startsWith("/") && !/\/\.{0,2}(\/|$)|\0/.test(path));
}

export function childPath(directory: string, name: string): string {
  return directory === "/" ? `/${name}` : `${directory}/${name}`;
}

/** `path` is `directory` or lies beneath it. Both are normal. */
export function isWithin(path: string, directory: string): boolean {
  return (
    path.startsWith(directory) &&
    (path.length === directory.length || directory === "/" || path[directory.length] === "/")
  );
}
