// Prints credentials.json, with each "$NAME" replaced by that variable. In a range, that is a placeholder.
import { readFileSync } from "node:fs";

function fill(_, value) {
  const name = typeof value === "string" && value.match(/^\$(\w+)$/)?.[1];
  if (!name) return value;
  if (!process.env[name]) throw new Error(`credentials.json needs $${name}, which is not set`);
  return process.env[name];
}

console.log(JSON.stringify(JSON.parse(readFileSync("credentials.json", "utf8"), fill)));
