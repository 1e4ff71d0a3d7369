// With `serve`, a mock provider. With a URL, a client that times 300 calls for each size of conversation.
const [, , argument] = process.argv;

if (argument === "serve") {
  require("http")
    .createServer((request, response) =>
      request.resume().on("end", () => {
        response.writeHead(200, { "content-type": "text/event-stream" }).write('data: {"type":"ping"}\n\n');
        setTimeout(() => response.end(), 5);
      }),
    )
    .listen(8080, "127.0.0.1", () => console.log("ready"));
} else {
  (async () => {
    for (const kibibytes of [1, 100, 400]) {
      const history = Array.from({ length: kibibytes - 1 }, (_, at) => ({ role: "user", content: `${at}`.padEnd(1000, " word") }));
      const times = [];
      for (let call = 0; call < 300; call++) {
        const body = JSON.stringify({ model: "m", stream: true, messages: [...history, { role: "user", content: `${call}`.padEnd(1000, "x") }] });
        const start = performance.now();
        const reply = await fetch(`${argument}/v1/messages`, { method: "POST", body, headers: { "x-api-key": process.env.ANTHROPIC_API_KEY } });
        if (!reply.ok) throw new Error(`status ${reply.status}`);
        const reader = reply.body.getReader();
        await reader.read();
        times.push(performance.now() - start);
        while (!(await reader.read()).done);
      }
      console.log(`${kibibytes} KiB: median ${times.sort((a, b) => a - b)[150].toFixed(2)} ms`);
    }
  })();
}
