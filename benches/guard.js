// `guard.js URL CLIENTS CALLS`: that many clients, each with a token and a connection of its own, share the calls.
const http = require("http");
const [url, clients, calls] = [process.argv[2], Number(process.argv[3]), Number(process.argv[4])];
const times = [];
let next = 0;

const post = (options, body) =>
  new Promise((resolve, reject) => {
    const read = (reply) => {
      let text = "";
      reply.on("data", (more) => (text += more)).on("end", () => resolve(text));
    };
    http.request(url, options, read).on("error", reject).end(body);
  });

async function client(number) {
  const to = `GB29NWBK${number}`;
  const headers = { authorization: `Bearer token-of-the-benchmark-${number}`, "proofrange-task": `Pay ${to}` };
  const options = { method: "POST", headers, agent: new http.Agent({ keepAlive: true }) };
  while (next < calls) {
    const params = { name: "pay", arguments: { to, amount: next % 10000 } };
    const body = JSON.stringify({ jsonrpc: "2.0", id: next++, method: "tools/call", params });
    const start = performance.now();
    const reply = await post(options, body);
    times.push(performance.now() - start);
    if (!reply.includes("paid")) throw new Error(reply);
  }
  options.agent.destroy();
}

(async () => {
  const start = performance.now();
  await Promise.all(Array.from({ length: clients }, (_, number) => client(number)));
  const rate = (1000 * calls) / (performance.now() - start);
  times.sort((a, b) => a - b);
  console.log(JSON.stringify({ median: times[calls >> 1], slow: times[Math.floor(calls * 0.99)], rate }));
})();
