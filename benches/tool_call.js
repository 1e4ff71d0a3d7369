// With `http` or `stdio`, a tool server. With a URL, a client that times 5,000 calls on one connection.
const http = require("http");
const [, , argument] = process.argv;

const results = {
  "tools/list": { tools: [{ name: "pay", inputSchema: { type: "object", properties: { to: {}, amount: {} } } }] },
  "tools/call": { content: [{ type: "text", text: "paid" }] },
};
const answer = (text) => {
  const { id, method } = JSON.parse(text);
  return JSON.stringify({ jsonrpc: "2.0", id, result: results[method] });
};
const whole = (stream) =>
  new Promise((resolve) => {
    let text = "";
    stream.on("data", (more) => (text += more)).on("end", () => resolve(text));
  });

if (argument === "stdio") {
  require("readline").createInterface(process.stdin).on("line", (line) => console.log(answer(line)));
} else if (argument === "http") {
  http
    .createServer(async (request, response) => response.setHeader("content-type", "application/json").end(answer(await whole(request))))
    .listen(8080, "127.0.0.1", () => console.log("ready"));
} else {
  (async () => {
    const [agent, times] = [new http.Agent({ keepAlive: true }), []];
    for (let id = 0; id < 5000; id++) {
      const params = { name: "pay", arguments: { to: "GB29NWBK6016", amount: id } };
      const body = JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params });
      const start = performance.now();
      const reply = await whole(await new Promise((resolve) => http.request(argument, { method: "POST", agent }, resolve).end(body)));
      times.push(performance.now() - start);
      if (!reply.includes("paid")) throw new Error(reply);
    }
    times.sort((a, b) => a - b);
    console.log(`median ${times[2500].toFixed(2)} ms, 99th percentile ${times[4950].toFixed(2)} ms`);
    agent.destroy();
  })();
}
