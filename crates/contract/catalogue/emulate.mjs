// Starts one of emulate's services, behind a door that takes any token: under a real name, clients bring placeholders.
import { existsSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { createRequire } from "node:module";
import { buffer } from "node:stream/consumers";
import { createEmulator } from "emulate";

const service = process.argv[2];
const [INNER, TOKEN, SID] = [8001, "stand-in", "AC" + "0".repeat(32)];
const usual = {
  slack: { channels: [{ name: "general" }] },
  github: { users: [{ login: "agent" }], repos: [{ owner: "agent", name: "project", auto_init: true }] },
  twilio: {},
};

const file = ["seed.yaml", "seed.yml", "seed.json"].find(existsSync);
const { parse } = createRequire(import.meta.resolve("emulate"))("yaml");
const own = file ? (parse(readFileSync(file, "utf8").replace(/^\uFEFF/, "")) ?? {}) : usual[service];
const seed = { [service]: own[service] ?? own };
if (service === "twilio") seed.twilio.account = { sid: SID, auth_token: TOKEN };
if (service === "github") seed.tokens = { [TOKEN]: { login: seed.github.users?.[0]?.login ?? "admin", scopes: ["repo", "user"] } };
await createEmulator({ service, port: INNER, seed, baseUrl: `https://${process.env.PROOFRANGE_NAME}` });

// Slack takes a channel's name with its `#`, and emulate only without.
const forSlack = (body) => Buffer.from(body.toString("latin1").replace(/("channel":\s*"|\bchannel=)(#|%23)/, "$1"), "latin1");

createServer(async (asked, answer) => {
  const sent = await buffer(asked).catch(() => Buffer.alloc(0));
  const body = service === "slack" ? forSlack(sent) : sent;
  delete asked.headers["transfer-encoding"];
  const isTwilio = service === "twilio";
  const authorization = isTwilio ? `Basic ${btoa(`${SID}:${TOKEN}`)}` : `Bearer ${TOKEN}`;
  const path = isTwilio ? asked.url.replace(/\/Accounts\/[^/.]+/, `/Accounts/${SID}`) : asked.url;
  const headers = { ...asked.headers, authorization, "content-length": body.length };
  const inner = request({ port: INNER, path, method: asked.method, headers }, (reply) => {
    console.log(asked.method, asked.url, reply.statusCode);
    reply.pipe(answer.writeHead(reply.statusCode, reply.headers));
  });
  inner.on("error", () => answer.destroy()).end(body);
}).listen(8000);
